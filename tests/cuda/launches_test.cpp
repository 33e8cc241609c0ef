// Launches, and what becomes of a kernel's fault.
#include <array>

#include "cuda/fixture.h"

namespace softwarp {
namespace {

using Launches = InContext;

struct MixedParameters {
  std::uint8_t a = 1;
  CUdeviceptr out = 0;
  std::uint16_t b = 2;
  std::array<std::uint32_t, 2> pair{3, 4};
};

CUresult launch_packed(CUfunction function, void* buffer, size_t size, void** pointers = nullptr) {
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, buffer, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, pointers, extra);
}

TEST_F(Launches, TakeParametersOneByOne) {
  const MixedParameters given{.out = upload(Words(4))};
  EXPECT_OK(launch(kernel("mixed"), {}, given.a, given.out, given.b, given.pair));
  EXPECT_EQ(download(given.out, 4), (Words{1, 2, 3, 4}));
  EXPECT_EQ(launch(kernel("mixed"), {}, given.a), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuLaunchKernel(kernel("mixed"), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr),
            CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuLaunchKernel(kernel("empty"), 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
}

TEST_F(Launches, TakeParametersInOneBufferWithOrWithoutPadding) {
  for (const size_t size : {size_t{28}, sizeof(MixedParameters)}) {
    MixedParameters given{.out = upload(Words(4))};
    EXPECT_OK(launch_packed(kernel("mixed"), &given, size));
    EXPECT_EQ(download(given.out, 4), (Words{1, 2, 3, 4}));
  }
  MixedParameters given;
  void* pointers[] = {&given.a, &given.out, &given.b, &given.pair};
  EXPECT_EQ(launch_packed(kernel("mixed"), &given, 27), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch_packed(kernel("mixed"), nullptr, 28), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(launch_packed(kernel("mixed"), &given, 28, pointers), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Launches, HaveTheShapeThatTheyAreGiven) {
  CUdeviceptr out = upload(Words(7));
  void* pointers[] = {&out};
  EXPECT_OK(cuLaunchKernel(kernel("shape"), 2, 3, 4, 5, 6, 7, 64, nullptr, pointers, nullptr));
  EXPECT_EQ(download(out, 7), (Words{2, 3, 4, 5, 6, 7, 64}));

  CUlaunchAttribute hint{.id = CU_LAUNCH_ATTRIBUTE_PRIORITY};
  CUlaunchConfig config{7, 6, 5, 4, 3, 2, 16, new_stream(), &hint, 1};
  EXPECT_OK(cuLaunchKernelEx(&config, kernel("shape"), pointers, nullptr));
  EXPECT_EQ(download(out, 7), (Words{7, 6, 5, 4, 3, 2, 16}));

  hint = {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {1, 2, 1}}};
  EXPECT_THAT(standard_error_of([&] {
                EXPECT_EQ(cuLaunchKernelEx(&config, kernel("shape"), pointers, nullptr),
                          CUDA_ERROR_NOT_SUPPORTED);
              }),
              HasSubstr("clusters"));
}

TEST_F(Launches, OfABadShapeAreRefusedAndLeaveNoError) {
  using Dimensions = std::array<unsigned, 6>;
  for (const Dimensions& d :
       {Dimensions{0, 1, 1, 1, 1, 1}, Dimensions{1, 1, 1, 1, 0, 1}, Dimensions{1, 1, 1, 1025, 1, 1},
        Dimensions{1, 1, 1, 32, 32, 2}, Dimensions{1, 1, 1, 1, 1, 65},
        Dimensions{1, 65536, 1, 1, 1, 1}, Dimensions{1U << 31, 1, 1, 1, 1, 1},
        Dimensions{1, 1, 1, 1U << 31, 1U << 31, 4}}) {
    EXPECT_EQ(cuLaunchKernel(kernel("empty"), d[0], d[1], d[2], d[3], d[4], d[5], 0, nullptr,
                             nullptr, nullptr),
              CUDA_ERROR_INVALID_VALUE)
        << testing::PrintToString(d);
  }
  EXPECT_EQ(launch(kernel("bounded"), {.threads = 65}, upload({0})), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuCtxSynchronize());
}

TEST_F(Launches, MustAskForMoreSharedMemory) {
  constexpr CUfunction_attribute kLimit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  const int most = device_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  const Shape shape{.shared_bytes = static_cast<unsigned>(most)};
  EXPECT_EQ(launch(kernel("empty"), shape), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuFuncSetAttribute(kernel("empty"), kLimit, most + 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_OK(cuFuncSetAttribute(kernel("empty"), kLimit, most));
  EXPECT_OK(launch(kernel("empty"), shape));
}

TEST_F(Launches, CanBePreparedStepByStep) {
  CUdeviceptr data = upload(Words(7, 1));
  CUfunction add = kernel("add");
  EXPECT_OK(cuFuncSetBlockShape(add, 3, 1, 1));
  EXPECT_OK(cuParamSetv(add, 0, &data, sizeof data));
  EXPECT_OK(cuParamSeti(add, 8, 10));
  EXPECT_EQ(cuLaunchGrid(add, 2, 1), CUDA_ERROR_INVALID_VALUE);  // their size is not set yet
  EXPECT_OK(cuParamSetSize(add, 12));
  EXPECT_OK(cuLaunchGridAsync(add, 2, 1, new_stream()));
  EXPECT_OK(cuLaunch(add));
  EXPECT_EQ(download(data, 7), (Words{21, 21, 21, 11, 11, 11, 1}));
  EXPECT_EQ(cuParamSeti(add, -4, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuParamSeti(add, 1 << 30, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuFuncSetBlockShape(add, 1024, 2, 1), CUDA_ERROR_INVALID_VALUE);
}

TEST_F(Launches, CooperativeOnesHaveAllTheirBlocksResident) {
  CUfunction meet = kernel("meet");
  int resident = 0;
  ASSERT_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&resident, meet, 64, 0));
  const unsigned blocks = resident * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  CUdeviceptr arrived = upload({0});
  void* pointers[] = {&arrived};
  EXPECT_EQ(cuLaunchCooperativeKernel(meet, blocks + 1, 1, 1, 64, 1, 1, 0, nullptr, pointers),
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
  EXPECT_OK(cuLaunchCooperativeKernel(meet, blocks, 1, 1, 64, 1, 1, 0, nullptr, pointers));
  EXPECT_EQ(download(arrived, 1), Words{blocks});
}

// In each of three rounds every thread counts itself, and then adds the count to its own sum.
constexpr const char* kCountsInRounds = R"(.version 7.0
.target sm_75
.address_size 64
.extern .func (.param .b64 r) cudaCGGetIntrinsicHandle(.param .b32 scope);
.extern .func (.param .b32 r) cudaCGSynchronize(.param .b64 handle, .param .b32 flags);
.visible .entry rounds(.param .u64 words) {
  .reg .pred p; .reg .b32 round, seen, sum, status; .reg .b64 at, grid;
  ld.param.u64 at, [words];
  call (grid), cudaCGGetIntrinsicHandle, (1);
  mov.u32 round, 0;
  mov.u32 sum, 0;
AGAIN:
  red.global.add.u32 [at], 1;
  call (status), cudaCGSynchronize, (grid, 0);
  ld.global.u32 seen, [at];
  add.u32 sum, sum, seen;
  call (status), cudaCGSynchronize, (grid, 0);
  add.u32 sum, sum, status;
  add.u32 round, round, 1;
  setp.lt.u32 p, round, 3;
  @p bra AGAIN;
  red.global.min.u32 [at+4], sum;
  red.global.max.u32 [at+8], sum;
})";

TEST_F(Launches, CooperativeOnesSynchronizeThroughTheDeviceRuntime) {
  ASSERT_OK(cuModuleLoadData(&module, kCountsInRounds));
  CUdeviceptr words = upload({0, ~0U, 0});
  void* pointers[] = {&words};
  EXPECT_OK(cuLaunchCooperativeKernel(kernel("rounds"), 3, 2, 1, 10, 2, 2, 0, nullptr, pointers));
  constexpr unsigned kThreads = 6 * 40;
  EXPECT_EQ(download(words, 3), (Words{3 * kThreads, 6 * kThreads, 6 * kThreads}));

  const std::string said = standard_error_of([&] {
    EXPECT_OK(launch(kernel("rounds"), {}, words));
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
  });
  EXPECT_THAT(said, HasSubstr("only in a cooperative launch"));
}

TEST_F(Launches, OfAKernelThatCannotRunFailByNameAndAlone) {
  ASSERT_OK(cuModuleLoadData(&module, R"(.version 8.0
    .target sm_90a
    .address_size 64
    .visible .entry exotic() { wgmma.fence.sync.aligned; ret; }
    .visible .entry plain() { ret; })"));
  const std::string said = standard_error_of([&] {
    EXPECT_EQ(launch(kernel("exotic"), {}), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(launch(kernel("exotic"), {}), CUDA_ERROR_NOT_SUPPORTED);
  });
  EXPECT_THAT(said, HasSubstr("wgmma.fence"));
  EXPECT_EQ(count_of(said, "softwarp: "), 1U);
  EXPECT_OK(launch(kernel("plain"), {}));
  EXPECT_OK(cuCtxSynchronize());
}

struct Faults : InContext {
  // What is printed when `add` is given a bad pointer.
  std::string fault_at(CUdeviceptr address, Shape shape = {}) const {
    return standard_error_of([&] {
      EXPECT_OK(launch(kernel("add"), shape, address, 1));
      EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
      EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    });
  }
};

TEST_F(Faults, AreReportedOnceWithKernelAndLine) {
  const std::string text = read_file(kKernels);
  const size_t line = 1 + count_of(text.substr(0, text.find("ld.global.u32 %r5")), "\n");
  const std::string said = fault_at(0, {8, 64});
  EXPECT_THAT(said, testing::StartsWith("softwarp: "));
  EXPECT_EQ(count_of(said, "softwarp: "), 1U);
  EXPECT_THAT(said, HasSubstr("'add'"));
  EXPECT_THAT(said, HasSubstr("kernels.ptx:" + std::to_string(line) + ":"));
  EXPECT_THAT(said, HasSubstr("block"));
  EXPECT_THAT(said, HasSubstr("thread"));
}

TEST_F(Faults, ComeFromFreedMemory) {
  const CUdeviceptr freed = upload(Words(1 << 18));
  ASSERT_OK(cuMemFree(freed));
  upload(Words(1 << 18));
  EXPECT_NE(fault_at(freed), "");
}

TEST_F(Faults, ComeFromRunningOffALargeBuffer) {
  const CUdeviceptr first = upload(Words(1 << 19));
  upload(Words(1 << 19));
  EXPECT_NE(fault_at(first + (2 << 20) + 4096), "");
}

TEST_F(Faults, ComeFromAddressesThatTheHostCannotHave) {
  EXPECT_NE(fault_at(0xdeadbeefdeadbeec), "");
}

TEST_F(Faults, AreStickyInTheirContextOnly) {
  const CUdeviceptr data = upload({0});
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  CUevent event = new_event();
  CUfunction empty = kernel("empty");
  fault_at(0);

  CUdeviceptr address = 0;
  std::uint32_t word = 0;
  for (const CUresult status :
       {cuMemAlloc(&address, 4), cuMemcpyDtoH(&word, data, 4), cuMemFree(data), launch(empty, {}),
        cuStreamQuery(stream), cuStreamSynchronize(stream), cuEventRecord(event, stream),
        cuEventQuery(event), cuModuleLoad(&module, kKernels.c_str())}) {
    EXPECT_EQ(status, CUDA_ERROR_ILLEGAL_ADDRESS);
  }

  CUcontext broken = context;
  SetUp();
  const CUdeviceptr fresh = upload({1});
  EXPECT_OK(launch(kernel("add"), {}, fresh, 1));
  EXPECT_EQ(download(fresh, 1), Words{2});
  EXPECT_OK(cuCtxDestroy(broken));
}

TEST_F(Faults, SkipLaterWorkButNotCallbacks) {
  std::uint32_t* words = pinned(3);
  CUresult seen = CUDA_SUCCESS;
  const auto note = [](CUstream, CUresult status, void* data) {
    *static_cast<CUresult*>(data) = status;
  };
  standard_error_of([&] {
    Gate gate(nullptr);
    EXPECT_OK(launch(kernel("give_up"), {}));
    EXPECT_OK(launch(kernel("add"), {}, &words[0], 1));
    EXPECT_OK(cuMemsetD32Async(address_of(&words[1]), 1, 1, nullptr));
    EXPECT_OK(
        cuLaunchHostFunc(nullptr, [](void* data) { ++*static_cast<unsigned*>(data); }, &words[2]));
    EXPECT_OK(cuStreamAddCallback(nullptr, note, &seen, 0));
    gate.open();
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
  });
  EXPECT_EQ(Words(words, words + 3), Words(3, 0));
  EXPECT_EQ(seen, CUDA_ERROR_LAUNCH_FAILED);
}

TEST_F(Faults, EndAKernelThatWaitsInAnotherStream) {
  std::uint32_t* flags = pinned(2);
  EXPECT_OK(launch(kernel("await_flag"), {.stream = new_stream(CU_STREAM_NON_BLOCKING)}, flags));
  await_nonzero(flags[1]);
  EXPECT_EQ(count_of(fault_at(0), "softwarp: "), 1U);
}

TEST_F(Faults, ComeFromAQueuedCopyWhoseMemoryIsGone) {
  CUcontext owner = nullptr;
  ASSERT_OK(cuCtxCreate(&owner, nullptr, 0, 0));
  const CUdeviceptr foreign = upload(Words(1 << 18));
  ASSERT_OK(cuCtxPopCurrent(nullptr));
  const std::string said = standard_error_of([&] {
    Gate gate(nullptr);
    EXPECT_OK(cuMemsetD8Async(foreign, 0, 1 << 20, nullptr));
    EXPECT_OK(cuCtxDestroy(owner));
    gate.open();
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  });
  EXPECT_THAT(said, HasSubstr("was freed"));
}

TEST_F(Faults, EndWhenThePrimaryContextIsReset) {
  CUcontext primary = nullptr;
  ASSERT_OK(cuDevicePrimaryCtxRetain(&primary, 0));
  ASSERT_OK(cuCtxPushCurrent(primary));
  ASSERT_OK(cuModuleLoad(&module, kKernels.c_str()));
  fault_at(0);
  EXPECT_OK(cuDevicePrimaryCtxReset(0));
  ASSERT_OK(cuDevicePrimaryCtxRetain(&primary, 0));
  ASSERT_OK(cuModuleLoad(&module, kKernels.c_str()));
  EXPECT_OK(launch(kernel("empty"), {}));
  EXPECT_OK(cuCtxSynchronize());
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
  EXPECT_OK(cuDevicePrimaryCtxRelease(0));
}

}  // namespace
}  // namespace softwarp
