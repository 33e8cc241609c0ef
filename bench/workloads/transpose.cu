constexpr int kTile = 32;

// A block of 32 x 8 threads moves one tile. `size` is a multiple of the tile's.
extern "C" __global__ void transpose(const float* in, float* out, int size) {
  __shared__ float tile[kTile][kTile + 1];
  const int left = blockIdx.x * kTile, top = blockIdx.y * kTile;
  for (int row = threadIdx.y; row < kTile; row += blockDim.y) {
    tile[row][threadIdx.x] = in[(top + row) * size + left + threadIdx.x];
  }
  __syncthreads();
  for (int row = threadIdx.y; row < kTile; row += blockDim.y) {
    out[(left + row) * size + top + threadIdx.x] = tile[threadIdx.x][row];
  }
}
