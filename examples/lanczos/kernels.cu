// A row of 256 bits belongs to a team of eight lanes, each with one 32-bit word of it. So a team's
// access is one whole 32-byte sector, wherever the row lies, and a warp has four teams.
#include "bits.h"
#include "kernels.h"

namespace lanczos {

using Word = uint32_t;

constexpr unsigned kWarpSize = 32;
constexpr unsigned kWords = kBits / 32;
constexpr unsigned kTeams = kWarpSize / kWords;

__device__ unsigned my_word() { return threadIdx.x % kWords; }
__device__ unsigned my_lane() { return threadIdx.x % kWarpSize; }
__device__ unsigned my_team() { return my_lane() / kWords; }
__device__ unsigned my_warp() { return threadIdx.x / kWarpSize; }

// This lane's word of a row.
template <class T>
__device__ T& word_of(T* rows, size_t row) {
  return rows[row * kWords + my_word()];
}

struct Range {
  unsigned begin, end;
};

__device__ Range share_of(unsigned items, unsigned part, unsigned parts) {
  const unsigned each = (items + parts - 1) / parts;
  return {min(part * each, items), min((part + 1) * each, items)};
}

__device__ Range warp_share_of(unsigned items) {
  return share_of(items, blockIdx.x * kWarpsPerBlock + my_warp(), gridDim.x * kWarpsPerBlock);
}

// Gives every team the sum of the four teams' rows.
__device__ Word sum_over_teams(Word word) {
#pragma unroll
  for (unsigned distance = kWords; distance < kWarpSize; distance *= 2) {
    word ^= __shfl_xor_sync(0xffffffff, word, distance);
  }
  return word;
}

__global__ void mask_rows(Word* x, const __grid_constant__ Row mask, unsigned n) {
  const Word kept = mask.words[my_word() / 2] >> my_word() % 2 * 32;
  const Range rows = share_of(n, blockIdx.x, gridDim.x);
  for (size_t i = size_t{rows.begin} * kWords + threadIdx.x; i < size_t{rows.end} * kWords;
       i += kThreadsPerBlock) {
    x[i] &= kept;
  }
}

__global__ void add_rows(Word* __restrict__ y, const Word* __restrict__ x, unsigned n) {
  const Range rows = share_of(n, blockIdx.x, gridDim.x);
  for (size_t i = size_t{rows.begin} * kWords + threadIdx.x; i < size_t{rows.end} * kWords;
       i += kThreadsPerBlock) {
    y[i] ^= x[i];
  }
}

// The method of the Four Russians: each nibble of a row of v picks one of the 16 sums of four rows
// of x. A warp takes a row, and each team 16 of its nibbles.
__global__ void inner_product(Word* __restrict__ y, const Row* __restrict__ v,
                              const Word* __restrict__ x, unsigned n) {
  constexpr unsigned kNibbles = 16;
  __shared__ Word sums[kNibbles][16][kWarpSize];  // a lane reads only its own bank

  for (unsigned nibble = my_warp(); nibble < kNibbles; nibble += kWarpsPerBlock) {
    const unsigned first_row = (my_team() * kNibbles + nibble) * 4;
#pragma unroll
    for (unsigned value = 0; value < 16; ++value) {
      Word sum = 0;
#pragma unroll
      for (unsigned bit = 0; bit < 4; ++bit) {
        if (value >> bit & 1) sum ^= word_of(x, first_row + bit);
      }
      sums[nibble][value][my_lane()] = sum;
    }
  }
  __syncthreads();

  const Range rows = warp_share_of(n);
  for (unsigned row = rows.begin; row < rows.end; ++row) {
    const uint64_t bits = v[row].words[my_team()];
    Word sum = 0;
#pragma unroll
    for (unsigned nibble = 0; nibble < kNibbles; ++nibble) {
      sum ^= sums[nibble][bits >> nibble * 4 & 15][my_lane()];
    }
    sum = sum_over_teams(sum);
    if (my_team() == 0) word_of(y, row) ^= sum;
  }
}

// The same method, transposed: each nibble of a row of x picks one of 16 buckets to add the row of
// y to. Each of a block's 32 teams has one byte of x, so no two threads share a bucket.
__global__ void outer_product(const uint8_t* __restrict__ x, const Word* __restrict__ y, Word* xy,
                              unsigned n) {
  constexpr unsigned kBytes = sizeof(Row);
  static_assert(kBytes * kWords == kThreadsPerBlock);
  __shared__ Word buckets[2][16][kThreadsPerBlock];
  const unsigned byte = threadIdx.x / kWords;

#pragma unroll
  for (unsigned value = 0; value < 16; ++value) {
    buckets[0][value][threadIdx.x] = buckets[1][value][threadIdx.x] = 0;
  }

  const Range rows = share_of(n, blockIdx.x, gridDim.x);
#pragma unroll 4
  for (size_t row = rows.begin; row < rows.end; ++row) {
    const unsigned bits = x[row * kBytes + byte];
    const Word word = word_of(y, row);
    buckets[0][bits % 16][threadIdx.x] ^= word;
    buckets[1][bits / 16][threadIdx.x] ^= word;
  }

#pragma unroll
  for (unsigned bit = 0; bit < 8; ++bit) {
    Word sum = 0;
#pragma unroll
    for (unsigned value = 0; value < 16; ++value) {
      if (value >> bit % 4 & 1) sum ^= buckets[bit / 4][value][threadIdx.x];
    }
    atomicXor(&word_of(xy, byte * 8 + bit), sum);
  }
}

// A warp takes a segment, and each team every fourth of its entries.
__global__ void sparse_product(Word* __restrict__ y, const Segment* __restrict__ segments,
                               const uint32_t* __restrict__ indices, const Word* __restrict__ x,
                               unsigned count) {
  const Range mine = warp_share_of(count);
  for (unsigned i = mine.begin; i < mine.end; ++i) {
    const Segment segment = segments[i];
    Word sum = 0;
    size_t entry = segment.begin;
    for (; entry + kTeams <= segment.end; entry += kTeams) {
      sum ^= word_of(x, indices[entry + my_team()]);
    }
    if (entry + my_team() < segment.end) sum ^= word_of(x, indices[entry + my_team()]);

    sum = sum_over_teams(sum);
    if (my_team() != 0) continue;
    if (segment.is_whole_line) {
      word_of(y, segment.line) = sum;
    } else {
      atomicXor(&word_of(y, segment.line), sum);
    }
  }
}

DenseKernels own_dense_kernels() {
  return {reinterpret_cast<const void*>(mask_rows), reinterpret_cast<const void*>(add_rows),
          reinterpret_cast<const void*>(inner_product),
          reinterpret_cast<const void*>(outer_product)};
}

const void* sparse_product_kernel() { return reinterpret_cast<const void*>(sparse_product); }

}  // namespace lanczos
