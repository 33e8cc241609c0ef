// A module for `lanczos --kernels`: msieve's signatures, computed in the plainest way.
using Word = unsigned long long;

struct Row {
  Word words[4];

  __device__ bool has(unsigned bit) const { return words[bit / 64] >> bit % 64 & 1; }
  __device__ void operator+=(const Row& other) {
    for (int i = 0; i < 4; ++i) words[i] ^= other.words[i];
  }
};

__device__ unsigned first() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned step() { return gridDim.x * blockDim.x; }

extern "C" {

__global__ void lanczos_kernel_mask(Row* x, Row mask, unsigned n) {
  for (unsigned i = first(); i < n; i += step()) {
    for (int j = 0; j < 4; ++j) x[i].words[j] &= mask.words[j];
  }
}

__global__ void lanczos_kernel_xor(Row* y, const Row* x, unsigned n) {
  for (unsigned i = first(); i < n; i += step()) y[i] += x[i];
}

__global__ void lanczos_kernel_inner_prod(Row* y, const Row* v, const Row* x, unsigned n) {
  for (unsigned i = first(); i < n; i += step()) {
    Row sum = y[i];
#pragma unroll 1
    for (unsigned bit = 0; bit < 256; ++bit) {
      if (v[i].has(bit)) sum += x[bit];
    }
    y[i] = sum;
  }
}

__global__ void lanczos_kernel_outer_prod(const Row* x, const Row* y, Row* xy, unsigned n) {
  Row sum{};
#pragma unroll 1
  for (unsigned i = blockIdx.x; i < n; i += gridDim.x) {
    if (x[i].has(threadIdx.x)) sum += y[i];
  }
  for (int j = 0; j < 4; ++j) atomicXor(&xy[threadIdx.x].words[j], sum.words[j]);
}
}
