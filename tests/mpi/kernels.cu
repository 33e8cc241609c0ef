#include "kernels.h"

__global__ void count_kernel(int first, int* out, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = first + i;
}

void count_from(int first, int* out, int count) {
  count_kernel<<<(count + 255) / 256, 256>>>(first, out, count);
}
