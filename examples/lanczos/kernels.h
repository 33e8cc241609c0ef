// The kernels, and what the host needs to launch them.
#pragma once

#include <cstdint>

namespace lanczos {

constexpr unsigned kThreadsPerBlock = 256;
constexpr unsigned kWarpsPerBlock = kThreadsPerBlock / 32;

// These work on n rows of 256 bits, with a grid of any size. Another module can replace them.
struct DenseKernels {
  const void* mask;           // (Row* x, Row mask, u32 n)            x &= mask
  const void* add;            // (Row* y, Row* x, u32 n)              y += x
  const void* inner_product;  // (Row* y, Row* v, Square* x, u32 n)   y += v x
  const void* outer_product;  // (Row* x, Row* y, Square* xy, u32 n)  xy += transpose(x) y
};
DenseKernels own_dense_kernels();

// Entries of one line of a sparse matrix, for one warp.
struct alignas(16) Segment {
  uint32_t line;
  uint32_t begin, end;
  uint32_t is_whole_line;
};

// (Row* y, Segment*, u32* indices, Row* x, u32 segments)  y = matrix x, if y was zero.
const void* sparse_product_kernel();

}  // namespace lanczos
