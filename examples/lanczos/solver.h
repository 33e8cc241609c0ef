// Montgomery's block Lanczos, on a matrix whose columns are spread over the ranks.
#pragma once

#include <functional>
#include <optional>
#include <random>

#include "gpu.h"
#include "ranks.h"
#include "sparse.h"

namespace lanczos {

// 256 vectors, many of whose sums should be dependencies, and their products with the matrix.
// Each has a uniformly random dependency added to it, on which nothing else depends.
struct Candidates {
  std::vector<Row> vectors, products;
};

class Solver {
 public:
  // Only the root's `columns` count, and only the root gets candidates.
  Solver(const Lines& columns, Ranks& ranks, Gpu& gpu, bool cuda_aware_mpi);

  // `progress` gets the number of dimensions solved, after each step. `random` must be in the same
  // state on all ranks.
  Candidates run(std::mt19937_64& random, const std::function<void(uint32_t)>& progress);

  // Makes later runs solve an equivalent problem, without whatever structure the matrix has.
  void scramble(std::mt19937_64& random);

 private:
  // A rank's columns, and where those of each rank begin.
  struct Share {
    Lines columns;
    std::vector<uint32_t> bounds;
  };

  // The iteration needs a symmetric matrix M. It is Aᵀ A or, with these, Rᵀ Aᵀ S A R.
  struct Scrambling {
    DeviceMatrix s, r, r_transposed;
    Block row_sized, column_sized;
  };

  static Share distribute(const Lines& columns, const Ranks& ranks);
  Solver(const Share& share, Ranks& ranks, Gpu& gpu, bool cuda_aware_mpi);

  uint32_t own_columns() const { return bounds_[ranks_.rank() + 1] - bounds_[ranks_.rank()]; }
  Block random_block(std::mt19937_64& random) const;
  const Block& times_a(const Block& x);
  void times_m(Block& y, const Block& x);
  Square outer_product(const Block& x, const Block& y);
  Block solve(Block v, const std::function<void(uint32_t)>& progress);

  Ranks& ranks_;
  Gpu& gpu_;
  bool cuda_aware_mpi_;
  std::vector<uint32_t> bounds_;
  DeviceMatrix a_, a_transposed_;
  Block product_;
  std::optional<Scrambling> scrambling_;
};

}  // namespace lanczos
