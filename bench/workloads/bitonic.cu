constexpr unsigned kRun = 512;

// A block of kRun / 2 threads sorts one run of keys.
extern "C" __global__ void bitonic(const unsigned* in, unsigned* out) {
  __shared__ unsigned keys[kRun];
  const unsigned first = blockIdx.x * kRun;
  for (unsigned i = threadIdx.x; i < kRun; i += blockDim.x) keys[i] = in[first + i];
  for (unsigned size = 2; size <= kRun; size *= 2) {
    for (unsigned stride = size / 2; stride > 0; stride /= 2) {
      __syncthreads();
      const unsigned low = 2 * threadIdx.x - (threadIdx.x & (stride - 1));
      const unsigned a = keys[low], b = keys[low + stride];
      if ((a > b) == ((low & size) == 0)) {
        keys[low] = b;
        keys[low + stride] = a;
      }
    }
  }
  __syncthreads();
  for (unsigned i = threadIdx.x; i < kRun; i += blockDim.x) out[first + i] = keys[i];
}
