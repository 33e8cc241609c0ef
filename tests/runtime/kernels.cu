#include "kernels.h"

namespace softwarp::kernels {

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int scale = 10;
__managed__ int total = 7;

__global__ void store_kernel(int* out, int value) {
  const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  out[thread] = value + thread;
}

__global__ void __launch_bounds__(64) bounded(int* out) {
  __shared__ int tile[32];
  tile[threadIdx.x % 32] = out[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = tile[31 - threadIdx.x % 32];
}

__global__ void wait_for(volatile int* flag) {
  while (*flag == 0) continue;
}

__global__ void add_scaled_table() { atomicAdd(&total, scale * table[threadIdx.x]); }

const void* const kStore = reinterpret_cast<const void*>(store_kernel);
const void* const kBounded = reinterpret_cast<const void*>(bounded);
const void* const kWaitFor = reinterpret_cast<const void*>(wait_for);
const void* const kTable = table;
const void* const kScale = &scale;

int& managed_total() { return total; }

void store(int* out, int value, dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  store_kernel<<<grid, block, shared_bytes, stream>>>(out, value);
}

void add_scaled_table_to_total() { add_scaled_table<<<1, 4>>>(); }

void store_nested(int* outer, int* inner) {
  store_kernel<<<1, 2>>>(outer, (store(inner, 5, 1, 1), 8));
}

}  // namespace softwarp::kernels
