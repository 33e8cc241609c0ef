// An ordinary CUDA program, which the tests build and link in several ways.
#include <cstdio>

__device__ int offset = 100;

#ifdef __CUDACC_RDC__
__device__ int term(int thread);  // in second_unit.cu
#else
__device__ int term(int thread) { return offset + thread * thread; }
#endif

namespace {

__global__ void add_squares(int* sum) { atomicAdd(sum, term(threadIdx.x)); }

// The runtime must have been replaced by the time that constructors call it.
struct Sum {
  Sum() { cudaMalloc(&on_device, sizeof(int)); }
  ~Sum() { cudaFree(on_device); }
  int* on_device = nullptr;
} sum;

}  // namespace

// Prints the sum (414), the compute capability and the kind of default stream, or an error's name.
extern "C" int report() {
  int result = 0;
  cudaMemset(sum.on_device, 0, sizeof result);
  add_squares<<<1, 2>>>(sum.on_device);
  add_squares<<<1, 1>>>(sum.on_device);
  cudaMemcpyToSymbol(offset, &(result = 113), sizeof result);
  add_squares<<<1, 1>>>(sum.on_device);
  cudaMemcpy(&result, sum.on_device, sizeof result, cudaMemcpyDeviceToHost);

  cudaDeviceProp device{};
  cudaGetDeviceProperties(&device, 0);
  unsigned long long null_stream = 0;
  unsigned long long legacy_stream = 0;
  cudaStreamGetId(nullptr, &null_stream);
  cudaStreamGetId(cudaStreamLegacy, &legacy_stream);
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    std::puts(cudaGetErrorName(error));
    return 1;
  }
  std::printf("%d %d.%d %s\n", result, device.major, device.minor,
              null_stream == legacy_stream ? "legacy" : "per-thread");
  return 0;
}
