// What the command's tests launch and inspect.
#include <cuda_runtime.h>

extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void echo(signed char a, short b, int c, long long d, double e, double* out) {
  out[0] = a;
  out[1] = b;
  out[2] = c;
  out[3] = d;
  out[4] = e;
}

struct Job {
  int count;
  const int* in;
  int* out;
  short factor;
};

extern "C" __global__ void scale_job(Job job) {
  if (threadIdx.x < job.count) job.out[threadIdx.x] = job.in[threadIdx.x] * job.factor;
}

extern "C" __global__ void add_up(int4 values, int* sum) {
  *sum = values.x + values.y + values.z + values.w;
}

__constant__ int weights[4] = {1, 2, 3, 4};
__device__ float bias;
__device__ unsigned calls;

extern "C" __global__ void weigh(float* out) {
  out[threadIdx.x] = weights[threadIdx.x] + bias;
  atomicAdd(&calls, 1);
}

extern "C" __global__ void fetch(cudaTextureObject_t texture, float* out) {
  const float2 texel = tex1Dfetch<float2>(texture, threadIdx.x);
  out[threadIdx.x] = texel.x + texel.y;
}

extern "C" __global__ void reverse(int* values, int first_slot) {
  extern __shared__ int slots[];
  slots[first_slot + threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = slots[first_slot + blockDim.x - 1 - threadIdx.x];
}

extern "C" __global__ void dimensions(unsigned* out) {
  const unsigned sizes[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
  for (unsigned size : sizes) *out++ = size;
}

extern "C" __global__ void wait_for(const volatile int* flag) {
  while (*flag == 0) {
  }
}

namespace shapes {

template <class T>
__global__ void size_of(int* out) {
  *out = sizeof(T);
}
template __global__ void size_of<char>(int*);
template __global__ void size_of<double>(int*);

__global__ void seven(int* out) { *out = 7; }

}  // namespace shapes
