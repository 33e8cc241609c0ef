#include <mma.h>

using namespace nvcuda;

constexpr int kTile = 16;

// c = a * b, all square and by rows. A warp makes 2 x 2 tiles of c, and a block has 2 x 2 warps.
extern "C" __global__ void tensor_gemm(const half* a, const half* b, float* c, int size) {
  const int warp = threadIdx.x / warpSize;
  const int row = (blockIdx.y * 2 + warp / 2) * 2 * kTile;
  const int column = (blockIdx.x * 2 + warp % 2) * 2 * kTile;
  wmma::fragment<wmma::accumulator, kTile, kTile, kTile, float> sums[4];
  for (auto& sum : sums) wmma::fill_fragment(sum, 0.0F);
  for (int k = 0; k < size; k += kTile) {
    wmma::fragment<wmma::matrix_a, kTile, kTile, kTile, half, wmma::row_major> left[2];
    wmma::fragment<wmma::matrix_b, kTile, kTile, kTile, half, wmma::row_major> right[2];
    for (int i = 0; i < 2; ++i) {
      wmma::load_matrix_sync(left[i], a + (row + i * kTile) * size + k, size);
      wmma::load_matrix_sync(right[i], b + k * size + column + i * kTile, size);
    }
    for (int i = 0; i < 4; ++i) wmma::mma_sync(sums[i], left[i / 2], right[i % 2], sums[i]);
  }
  for (int i = 0; i < 4; ++i) {
    float* corner = c + (row + i / 2 * kTile) * size + column + i % 2 * kTile;
    wmma::store_matrix_sync(corner, sums[i], size, wmma::mem_row_major);
  }
}
