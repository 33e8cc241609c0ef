// Hints, batches, peers and pools through the Runtime API, and what becomes of it after fork.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <thread>

#include "fixture.h"

namespace softwarp {
namespace {

using Ints = std::vector<int>;
constexpr size_t kPage = 4096;
constexpr cudaMemLocation kDevice{cudaMemLocationTypeDevice, 0};
constexpr cudaMemLocation kHost{cudaMemLocationTypeHost, 0};

struct RuntimeMemory : Runtime {
  RuntimeMemory() {
    EXPECT_OK(cudaStreamCreate(&stream));
    EXPECT_OK(cudaMallocManaged(&managed, 8 * kPage));
  }

  int attribute(cudaMemRangeAttribute which, size_t first_page, size_t pages) const {
    int value = 99;
    EXPECT_OK(
        cudaMemRangeGetAttribute(&value, 4, which, managed + first_page * kPage, pages * kPage));
    return value;
  }

  cudaStream_t stream = nullptr;
  char* managed = nullptr;
};

TEST_F(RuntimeMemory, AdviceIsKeptForWholePages) {
  constexpr auto kReadMostly = cudaMemRangeAttributeReadMostly;
  EXPECT_OK(cudaMemAdvise(managed + kPage + 1, 4 * kPage, cudaMemAdviseSetReadMostly, {}));
  EXPECT_EQ(attribute(kReadMostly, 1, 5), 1);
  EXPECT_EQ(attribute(kReadMostly, 0, 2), 0);
  EXPECT_EQ(attribute(kReadMostly, 5, 2), 0);
  EXPECT_OK(cudaMemAdvise(managed + 3 * kPage, 1, cudaMemAdviseUnsetReadMostly, {}));
  EXPECT_EQ(attribute(kReadMostly, 1, 5), 0);
  EXPECT_EQ(attribute(kReadMostly, 4, 2), 1);
  EXPECT_OK(cudaMemAdvise(managed + 3 * kPage, 1, cudaMemAdviseSetReadMostly, {}));
  EXPECT_EQ(attribute(kReadMostly, 1, 5), 1);

  EXPECT_OK(cudaMemAdvise(managed, 2 * kPage, cudaMemAdviseSetPreferredLocation, kDevice));
  EXPECT_OK(cudaMemAdvise(managed + kPage, kPage, cudaMemAdviseSetPreferredLocation, kHost));
  EXPECT_EQ(attribute(cudaMemRangeAttributePreferredLocation, 0, 1), 0);
  EXPECT_EQ(attribute(cudaMemRangeAttributePreferredLocation, 1, 1), cudaCpuDeviceId);
  EXPECT_EQ(attribute(cudaMemRangeAttributePreferredLocation, 0, 2), cudaInvalidDeviceId);
  EXPECT_EQ(attribute(cudaMemRangeAttributePreferredLocationType, 1, 1), cudaMemLocationTypeHost);

  Ints users(3);
  EXPECT_OK(cudaMemAdvise(managed, kPage, cudaMemAdviseSetAccessedBy, kDevice));
  EXPECT_OK(
      cudaMemRangeGetAttribute(users.data(), 12, cudaMemRangeAttributeAccessedBy, managed, 1));
  EXPECT_EQ(users, (Ints{0, cudaInvalidDeviceId, cudaInvalidDeviceId}));
  EXPECT_EQ(cudaMemRangeGetAttribute(users.data(), 8, kReadMostly, managed, 1),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemRangeGetAttribute(users.data(), 4, kReadMostly, zeroed(1), 1),
            cudaErrorInvalidValue);
}

TEST_F(RuntimeMemory, ABatchOfPrefetchesHasALocationForEachRun) {
  constexpr auto kLast = cudaMemRangeAttributeLastPrefetchLocation;
  void* pointers[] = {managed, managed + kPage, managed + 2 * kPage};
  size_t sizes[] = {kPage, kPage, kPage};
  cudaMemLocation locations[] = {kDevice, kHost};
  size_t starts[] = {0, 2};
  EXPECT_OK(
      cudaMemDiscardAndPrefetchBatchAsync(pointers, sizes, 3, locations, starts, 2, 0, stream));
  EXPECT_EQ(attribute(kLast, 0, 2), 0);
  EXPECT_EQ(attribute(kLast, 2, 1), cudaCpuDeviceId);
  EXPECT_EQ(attribute(kLast, 3, 1), cudaInvalidDeviceId);
  EXPECT_EQ(cudaMemPrefetchBatchAsync(pointers, sizes, 2, locations, starts, 2, 0, stream),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemDiscardBatchAsync(pointers, sizes, 3, 0, nullptr), cudaErrorInvalidValue);
}

TEST_F(RuntimeMemory, ABatchOfCopiesHasReadItsShortLivedSourcesOnReturn) {
  int* out = zeroed(3);
  int on_stack[] = {1, 2};
  int* in_managed = reinterpret_cast<int*>(managed);
  *in_managed = 3;
  void* destinations[] = {out, out + 2};
  void* sources[] = {on_stack, in_managed};
  size_t sizes[] = {8, 4};
  cudaMemcpyAttributes attributes{cudaMemcpySrcAccessOrderDuringApiCall};
  size_t start = 0;
  EXPECT_OK(cudaLaunchHostFunc(stream, [](void*) { usleep(2000); }, nullptr));
  EXPECT_OK(cudaMemcpyBatchAsync(destinations, sources, sizes, 2, &attributes, &start, 1, stream));
  on_stack[0] = *in_managed = 0;
  EXPECT_EQ(read(out, 3), (Ints{1, 2, 3}));

  // CUDA 12's form says which copy is at fault.
  using Batch = cudaError_t(void**, void**, size_t*, size_t, cudaMemcpyAttributes*, size_t*, size_t,
                            size_t*, cudaStream_t);
  auto* const batch = reinterpret_cast<Batch*>(
      dlvsym(dlopen(CUDART12, RTLD_NOW | RTLD_LOCAL), "cudaMemcpyBatchAsync", "libcudart.so.12"));
  size_t failed = 0;
  sizes[1] = 8;
  EXPECT_EQ(batch(destinations, sources, sizes, 2, &attributes, &start, 1, &failed, stream),
            cudaErrorInvalidValue);
  EXPECT_EQ(failed, 1U);
}

TEST_F(RuntimeMemory, BatchAndPeerCopiesMoveBoxes) {
  int* packed = zeroed(4);
  int* spread = zeroed(6);
  int source[2][2][2] = {{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}};
  cudaMemcpy3DBatchOp operation{.src = {cudaMemcpyOperandTypePointer, {{&source[0][0][1], 8, 0}}},
                                .dst = {cudaMemcpyOperandTypePointer, {{packed}}},
                                .extent = {4, 2, 2},
                                .srcAccessOrder = cudaMemcpySrcAccessOrderStream};
  EXPECT_OK(cudaMemcpy3DBatchAsync(1, &operation, 0, stream));
  EXPECT_EQ(read(packed, 4), (Ints{2, 4, 6, 8}));
  operation.srcAccessOrder = cudaMemcpySrcAccessOrderInvalid;
  EXPECT_EQ(cudaMemcpy3DBatchAsync(1, &operation, 0, stream), cudaErrorInvalidValue);

  cudaMemcpy3DPeerParms peer{
      .srcPtr = {packed, 8, 8, 2}, .dstPtr = {spread, 12, 12, 2}, .extent = {8, 2, 1}};
  EXPECT_OK(cudaMemcpy3DPeer(&peer));
  EXPECT_EQ(read(spread, 6), (Ints{2, 4, 0, 6, 8, 0}));
  peer.dstDevice = 1;
  EXPECT_EQ(cudaMemcpy3DPeerAsync(&peer, stream), cudaErrorInvalidDevice);
}

TEST_F(RuntimeMemory, ContextsCopyToEachOtherButAreNotPeers) {
  const int value = 7;
  int* here = zeroed(2);
  CUcontext primary = nullptr;
  CUcontext other = nullptr;
  CUdeviceptr there = 0;
  const auto at = [&](int index) { return reinterpret_cast<CUdeviceptr>(here + index); };
  EXPECT_OK(cudaDeviceSynchronize());
  EXPECT_OK(cuCtxGetCurrent(&primary));
  EXPECT_OK(cuCtxCreate(&other, nullptr, 0, 0));
  EXPECT_OK(cuMemAlloc(&there, 4));
  EXPECT_OK(cuMemcpyHtoD(there, &value, 4));
  EXPECT_OK(cuMemcpyPeer(at(0), primary, there, other, 4));
  const CUDA_MEMCPY3D_PEER box{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                               .srcDevice = there,
                               .srcContext = other,
                               .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                               .dstDevice = at(1),
                               .dstContext = primary,
                               .WidthInBytes = 4,
                               .Height = 1,
                               .Depth = 1};
  EXPECT_OK(cuMemcpy3DPeerAsync(&box, nullptr));
  EXPECT_EQ(cuCtxEnablePeerAccess(primary, 0), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  EXPECT_EQ(cuCtxEnablePeerAccess(other, 0), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_OK(cuCtxDestroy(other));
  EXPECT_EQ(cuMemcpyPeer(at(0), primary, at(1), other, 4), CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_EQ(read(here, 2), (Ints{7, 7}));
  EXPECT_EQ(cudaDeviceEnablePeerAccess(0, 0), cudaErrorInvalidDevice);
  EXPECT_EQ(cudaDeviceDisablePeerAccess(0), cudaErrorPeerAccessNotEnabled);
}

TEST_F(RuntimeMemory, SynchronousFillsWaitOnceThatIsAskedFor) {
  int* data = zeroed(1);
  const unsigned on = 1;
  unsigned found = 0;
  const auto address = reinterpret_cast<CUdeviceptr>(data);
  EXPECT_OK(cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address));
  EXPECT_OK(cuPointerGetAttribute(&found, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address));
  EXPECT_EQ(found, 1U);
  EXPECT_OK(cudaLaunchHostFunc(nullptr, [](void*) { usleep(2000); }, nullptr));
  EXPECT_OK(cudaMemset(data, 1, 4));
  EXPECT_OK(cudaStreamQuery(nullptr));
}

TEST_F(RuntimeMemory, PoolsAreTheDrivers) {
  const cudaMemPoolProps properties{.allocType = cudaMemAllocationTypePinned, .location = kDevice};
  cudaMemPool_t pool = nullptr;
  int* data = nullptr;
  uint64_t used = 0;
  EXPECT_OK(cudaMemPoolCreate(&pool, &properties));
  EXPECT_OK(cudaDeviceSetMemPool(0, pool));
  EXPECT_OK(cudaMallocAsync(&data, 8, stream));
  kernels::store(data, 4, 1, 2, 0, stream);
  EXPECT_EQ(read(data, 2), (Ints{4, 5}));
  EXPECT_OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
  EXPECT_EQ(used, 8U);
  EXPECT_OK(cudaFreeAsync(data, stream));
  EXPECT_OK(cudaMemPoolDestroy(pool));
}

// Another thread keeps taking the library's locks, so that some children inherit one held.
TEST_F(RuntimeMemory, AForkedChildGetsErrorsAndCanStillExec) {
  int* data = zeroed(1);
  std::atomic<bool> done = false;
  std::thread busy([&] {
    while (!done) {
      kernels::store(data, 1, 1, 1, 0, stream);
      cudaMemPool_t pool = nullptr;
      EXPECT_OK(cudaDeviceGetMemPool(&pool, 0));
    }
  });
  for (int i = 0; i < 10; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(20);
      close(STDERR_FILENO);
      int count = 0;
      kernels::store(data, 2, 1, 1);
      const std::array errors{cudaGetLastError(),
                              cudaGetDeviceCount(&count),
                              cudaFree(data),
                              cudaMallocAsync(&data, 4, stream),
                              cudaStreamSynchronize(stream),
                              cudaDeviceReset(),
                              cudaError_t(cuCtxSynchronize())};
      for (const cudaError_t error : errors) {
        if (error != cudaErrorInitializationError) _exit(1);
      }
      execlp("sh", "sh", "-c", "exit 7", nullptr);
      _exit(2);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, W_EXITCODE(7, 0));
  }
  done = true;
  busy.join();
  EXPECT_EQ(read(data, 1), Ints{1});
}

}  // namespace
}  // namespace softwarp
