#include "kernels.h"

namespace softwarp::kernels {

__device__ int counter = 1;
__constant__ int step = 10;
__managed__ int total = 7;

__global__ void store_kernel(int* out, int value) { *out = value; }

__global__ void add_kernel() {
  counter += step;
  total += step;
}

__global__ void converse_kernel(const volatile int* in, volatile int* out, int turns, bool leads) {
  for (int turn = 1; turn <= turns; ++turn) {
    if (leads) *out = turn;
    while (*in != turn) {
    }
    *out = turn;
  }
}

const void* const kStore = reinterpret_cast<const void*>(store_kernel);
const void* const kCounter = &counter;
const void* const kStep = &step;

int& managed_total() { return total; }

void store(int* out, int value, cudaStream_t stream) {
  store_kernel<<<1, 1, 0, stream>>>(out, value);
}

void add_step_to_counter_and_total() { add_kernel<<<1, 1>>>(); }

void converse(const int* in, int* out, int turns, bool leads, cudaStream_t stream) {
  converse_kernel<<<1, 1, 0, stream>>>(in, out, turns, leads);
}

}  // namespace softwarp::kernels
