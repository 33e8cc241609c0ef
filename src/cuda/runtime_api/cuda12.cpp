// The entry points of CUDA 12 that CUDA 13 has changed or dropped.
#include "cuda/runtime/call.h"
#include "cuda/runtime/entry_points.h"
#include "cuda/runtime/per_thread.h"
#include "cuda/runtime/properties.h"

namespace softwarp::cuda::runtime {
namespace {

constexpr int kLastVersion = 12090;

cudaError_t get_version(int* version) {
  return without_device([&] { required(version) = kLastVersion; });
}

cudaError_t get_driver_entry_point(const char* symbol, void** address, unsigned long long flags,
                                   cudaDriverEntryPointQueryResult* result) {
  return cudaGetDriverEntryPointByVersion(symbol, address, kLastVersion, flags, result);
}

cudaError_t get_properties(Cuda12Properties* properties, int device) {
  return with_device([&] { describe_device(required(properties), device); });
}

int refuse_older_properties() { return refuse("CUDA 11's cudaGetDeviceProperties"); }

cudaError_t prefetch(const void* pointer, size_t bytes, int device, cudaStream_t stream) {
  return with_context(
      [&] { return cuMemPrefetchAsync(address_of(pointer), bytes, device, stream); });
}

cudaError_t advise(const void* pointer, size_t bytes, cudaMemoryAdvise advice, int device) {
  return with_context(
      [&] { return cuMemAdvise(address_of(pointer), bytes, CUmem_advise(advice), device); });
}

cudaError_t copy_batch(void** destinations, void** sources, size_t* sizes, size_t count,
                       cudaMemcpyAttributes* attributes, size_t* starts, size_t attribute_count,
                       size_t* failed, cudaStream_t stream) {
  return with_context([&] {
    return cuMemcpyBatchAsync(as<CUdeviceptr>(destinations), as<CUdeviceptr>(sources), sizes, count,
                              as<CUmemcpyAttributes>(attributes), starts, attribute_count, failed,
                              stream);
  });
}

cudaError_t copy_3d_batch(size_t count, cudaMemcpy3DBatchOp* operations, size_t* failed,
                          unsigned long long flags, cudaStream_t stream) {
  return with_context([&] {
    return cuMemcpy3DBatchAsync(count, as<CUDA_MEMCPY3D_BATCH_OP>(operations), failed, flags,
                                stream);
  });
}

}  // namespace

std::span<const EntryPoint> cuda12_entry_points() {
  static const EntryPoint table[] = {
      {"cudaRuntimeGetVersion", get_version},
      {"cudaGetDriverEntryPoint", get_driver_entry_point},
      {"cudaGetDriverEntryPoint_ptsz", PerThread<get_driver_entry_point>::call},
      {"cudaGetDeviceProperties", refuse_older_properties},
      {"cudaGetDeviceProperties_v2", get_properties},
      {"cudaEventElapsedTime_v2", cudaEventElapsedTime},
      {"cudaMemAdvise", advise},
      {"cudaMemAdvise_v2", cudaMemAdvise},
      {"cudaMemcpyBatchAsync", copy_batch},
      {"cudaMemcpyBatchAsync_ptsz", PerThread<copy_batch>::call},
      {"cudaMemcpy3DBatchAsync", copy_3d_batch},
      {"cudaMemcpy3DBatchAsync_ptsz", PerThread<copy_3d_batch>::call},
      {"cudaMemPrefetchAsync", prefetch},
      {"cudaMemPrefetchAsync_ptsz", PerThread<prefetch>::call},
      {"cudaMemPrefetchAsync_v2", cudaMemPrefetchAsync},
      {"cudaMemPrefetchAsync_v2_ptsz", PerThread<cudaMemPrefetchAsync>::call},
      {"cudaThreadExit", cudaDeviceReset},
      {"cudaThreadSynchronize", cudaDeviceSynchronize},
      {"cudaThreadGetLimit", cudaDeviceGetLimit},
      {"cudaThreadSetLimit", cudaDeviceSetLimit},
      {"cudaThreadGetCacheConfig", cudaDeviceGetCacheConfig},
      {"cudaThreadSetCacheConfig", cudaDeviceSetCacheConfig},
  };
  return table;
}

}  // namespace softwarp::cuda::runtime
