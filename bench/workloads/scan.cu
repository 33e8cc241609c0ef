namespace {

__device__ unsigned scan_warp(unsigned value) {
  for (int distance = 1; distance < 32; distance *= 2) {
    const unsigned earlier = __shfl_up_sync(0xffffffff, value, distance);
    if (threadIdx.x % 32 >= distance) value += earlier;
  }
  return value;
}

}  // namespace

// Inclusive sums within each block of 1024 threads, and each block's total.
extern "C" __global__ void scan_blocks(const unsigned* in, unsigned* out, unsigned* totals) {
  __shared__ unsigned warp_sums[32];
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x, warp = threadIdx.x / 32;
  unsigned sum = scan_warp(in[index]);
  if (threadIdx.x % 32 == 31) warp_sums[warp] = sum;
  __syncthreads();
  if (warp == 0) warp_sums[threadIdx.x] = scan_warp(warp_sums[threadIdx.x]);
  __syncthreads();
  if (warp > 0) sum += warp_sums[warp - 1];
  out[index] = sum;
  if (threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = sum;
}

extern "C" __global__ void add_earlier_blocks(unsigned* out, const unsigned* scanned_totals) {
  if (blockIdx.x > 0) out[blockIdx.x * blockDim.x + threadIdx.x] += scanned_totals[blockIdx.x - 1];
}
