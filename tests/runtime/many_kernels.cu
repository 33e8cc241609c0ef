// Enough kernels for each to be parsed only when it is used.
#include "kernels.h"

namespace softwarp::kernels {

__constant__ int step;
__device__ int sum;

__device__ __noinline__ void add_to_sum(int value) { sum += value; }

template <int kFactor>
__global__ void add_multiple() {
  add_to_sum(kFactor * step);
}

template <int kFactor>
void launch_down_from() {
  add_multiple<kFactor><<<1, 1>>>();
  if constexpr (kFactor > 1) launch_down_from<kFactor - 1>();
}

const void* const kStep = &step;

int add_multiples_of_step() {
  launch_down_from<20>();
  int result = 0;
  cudaMemcpyFromSymbol(&result, sum, sizeof result);
  return result;
}

}  // namespace softwarp::kernels
