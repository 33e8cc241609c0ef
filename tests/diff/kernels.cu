// Code of many kinds, for its PTX. With EDITED, one line of `axpy` differs.
#include <cassert>
#include <cstdio>

namespace {

__constant__ float weights[8] = {1, 2, 4, 8, 8, 4, 2, 1};
__device__ unsigned calls;

__device__ __noinline__ int twice(int x) { return 2 * x + 1; }
__device__ __noinline__ int square(int x) { return x * x - 3; }
__device__ int (*steps[])(int) = {twice, square};

__global__ void dispatch(int* data, int which) {
  assert(which < 2);
  data[threadIdx.x] = steps[which](data[threadIdx.x]) + twice(which);
  if (atomicAdd(&calls, 1) == 7) printf("%d of %d\n", threadIdx.x, which);
}

}  // namespace

void* dispatcher() { return reinterpret_cast<void*>(dispatch); }

__global__ void axpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef EDITED
  if (i <= n) y[i] = a * x[i] + y[i];
#else
  if (i < n) y[i] = a * x[i] + y[i];
#endif
}

template <int kTile>
__global__ void product(const float* a, const float* b, float* c, int n) {
  __shared__ float rows[kTile][kTile];
  __shared__ float columns[kTile][kTile];
  const int x = blockIdx.x * kTile + threadIdx.x;
  const int y = blockIdx.y * kTile + threadIdx.y;
  float sum = 0;
  for (int start = 0; start < n; start += kTile) {
    rows[threadIdx.y][threadIdx.x] = a[y * n + start + threadIdx.x];
    columns[threadIdx.y][threadIdx.x] = b[(start + threadIdx.y) * n + x];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < kTile; ++k) sum += rows[threadIdx.y][k] * columns[k][threadIdx.x];
    __syncthreads();
  }
  c[y * n + x] = sum;
}
template __global__ void product<8>(const float*, const float*, float*, int);
template __global__ void product<16>(const float*, const float*, float*, int);

// Four chains of the same instructions, side by side.
__global__ void scramble(uint4* state) {
  uint4 s = state[threadIdx.x];
#pragma unroll
  for (int round = 0; round < 12; ++round) {
    s = {s.x ^ s.y << 7, s.y ^ s.z << 7, s.z ^ s.w << 7, s.w ^ s.x << 7};
    s = {s.x * s.x + s.w, s.y * s.y + s.x, s.z * s.z + s.y, s.w * s.w + s.z};
  }
  state[threadIdx.x] = s;
}

__global__ void scan(int* data) {
  __shared__ int totals[32];
  int value = data[threadIdx.x];
  for (int step = 1; step < 32; step *= 2) {
    const int below = __shfl_up_sync(~0U, value, step);
    if (threadIdx.x % 32 >= step) value += below;
  }
  if (threadIdx.x % 32 == 31) totals[threadIdx.x / 32] = value;
  __syncthreads();
  for (int warp = 0; warp < threadIdx.x / 32; ++warp) value += totals[warp];
  __syncthreads();
  data[threadIdx.x] = value;
}

__global__ void interpret(const unsigned char* code, int length, float* out) {
  float stack[16];
  int top = 0;
  for (int at = 0; at < length && top >= 0; ++at) {
    switch (code[at] & 7) {
      case 0:
        stack[top++ & 15] = weights[code[at] >> 5];
        break;
      case 1:
        stack[top & 15] += stack[(top + 1) & 15];
        continue;
      case 2:
        while (stack[top & 15] > 9) stack[top & 15] /= 3;
        break;
      case 3:
        if (--top == 5) return;
        break;
      default:
        asm volatile("{ .reg .pred p; setp.eq.s32 p, %0, 3; @p bra DONE; add.s32 %0, %0, 2; DONE: }"
                     : "+r"(top));
    }
    *out += stack[top & 15];
  }
}
