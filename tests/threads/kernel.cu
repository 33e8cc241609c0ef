#include "kernel.h"

namespace softwarp {

__global__ void add(int* data, int value) { data[blockIdx.x * blockDim.x + threadIdx.x] += value; }

const void* const kAdd = reinterpret_cast<const void*>(add);

}  // namespace softwarp
