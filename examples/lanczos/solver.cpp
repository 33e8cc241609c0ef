#include "solver.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "../common/command_line.h"

namespace lanczos {
namespace {

// Neither can happen in exact arithmetic, and without this the iteration would never end.
void check_step(const Square& t, uint32_t solved, uint32_t columns) {
  if (solved > columns || std::memcmp(t.data(), transpose(t).data(), sizeof t) != 0) {
    throw example::error("the kernels or the device compute wrong results");
  }
}

}  // namespace

// The ranks get equal numbers of columns, since most of the work is on the dense blocks.
Solver::Share Solver::distribute(const Lines& columns, const Ranks& ranks) {
  Share share{{columns.length}, std::vector<uint32_t>(ranks.size() + 1)};
  std::vector<uint32_t> entry_bounds(ranks.size() + 1);
  for (int rank = 0; rank <= ranks.size(); ++rank) {
    share.bounds[rank] = uint64_t{columns.count()} * rank / ranks.size();
    entry_bounds[rank] = columns.starts[share.bounds[rank]];
  }
  ranks.broadcast(&share.columns.length, 1);
  ranks.broadcast(share.bounds.data(), share.bounds.size());
  ranks.broadcast(entry_bounds.data(), entry_bounds.size());

  const std::vector<uint32_t> ends(columns.starts.begin() + 1, columns.starts.end());
  for (const uint32_t end : ranks.scatter(ends, share.bounds)) {
    share.columns.starts.push_back(end - entry_bounds[ranks.rank()]);
  }
  share.columns.indices = ranks.scatter(columns.indices, entry_bounds);
  return share;
}

Solver::Solver(const Lines& columns, Ranks& ranks, Gpu& gpu, bool cuda_aware_mpi)
    : Solver(distribute(columns, ranks), ranks, gpu, cuda_aware_mpi) {}

Solver::Solver(const Share& share, Ranks& ranks, Gpu& gpu, bool cuda_aware_mpi)
    : ranks_(ranks),
      gpu_(gpu),
      cuda_aware_mpi_(cuda_aware_mpi),
      bounds_(share.bounds),
      a_(transpose(share.columns)),
      a_transposed_(share.columns),
      product_(share.columns.length) {}

// Over GF(2) a vector can be orthogonal to itself. Equal rows cancel in Aᵀ A, which S prevents,
// and equal columns make its square vanish, which R prevents.
void Solver::scramble(std::mt19937_64& random) {
  std::mt19937_64 own_random(random() + ranks_.rank());
  const Lines r = random_triangular(own_columns(), own_random);
  scrambling_ =
      Scrambling{DeviceMatrix(random_symmetric(product_.size(), random)), DeviceMatrix(r),
                 DeviceMatrix(transpose(r)), Block(product_.size()), Block(own_columns())};
}

// Its rows do not depend on the number of ranks.
Block Solver::random_block(std::mt19937_64& random) const {
  std::mt19937_64 bits(random());
  bits.discard(uint64_t{bounds_[ranks_.rank()]} * (kBits / 64));
  std::vector<Row> rows(own_columns());
  for (Row& row : rows) std::generate(std::begin(row.words), std::end(row.words), std::ref(bits));
  return Block(rows);
}

const Block& Solver::times_a(const Block& x) {
  gpu_.multiply(product_, a_, x);
  if (ranks_.size() == 1) return product_;
  if (cuda_aware_mpi_) {
    example::check(cudaDeviceSynchronize());
    ranks_.sum(product_.data(), product_.size());
  } else {
    std::vector<Row> rows = product_.download();
    ranks_.sum(rows.data(), rows.size());
    product_.upload(rows.data(), rows.size());
  }
  return product_;
}

void Solver::times_m(Block& y, const Block& x) {
  if (!scrambling_) return gpu_.multiply(y, a_transposed_, times_a(x));
  auto& [s, r, r_transposed, row_sized, column_sized] = *scrambling_;
  gpu_.multiply(column_sized, r, x);
  gpu_.multiply(row_sized, s, times_a(column_sized));
  gpu_.multiply(column_sized, a_transposed_, row_sized);
  gpu_.multiply(y, r_transposed, column_sized);
}

Square Solver::outer_product(const Block& x, const Block& y) {
  Square product = gpu_.outer_product(x, y);
  ranks_.sum(product.data(), kBits);
  return product;
}

// Solves M x = v as far as it can. Each step takes the columns d of v on which T = vᵀ M v has an
// inverse W, and adds the solution's part in their span. It then makes the next v orthogonal,
// under M, to all the columns taken so far:
//
//   x' = x + v W vᵀ v₀
//   v' = M v d + v C + p T d,  where C = 1 + W (vᵀ M² v d + T)
//   p' = v W + p (1 - d)
//
// This is Montgomery's recurrence, with all earlier blocks folded into p as Thomé does it.
Block Solver::solve(Block v, const std::function<void(uint32_t)>& progress) {
  Block x(v.size()), p(v.size()), next(v.size());
  x.clear();
  p.clear();
  // v₀ᵀ v and v₀ᵀ p follow the same recurrence, which saves an outer product in each step.
  // The 1 stands in for v₀ᵀ M v, which is just the rows of T that have never been taken.
  Square v0_v = outer_product(v, v), v0_p = identity();
  Row left_out{};
  for (uint32_t solved = 0;;) {
    times_m(next, v);
    const Square t = outer_product(v, next);
    const auto [d, w] = select_invertible(t, left_out);
    solved += count_ones(d);
    ranks_.together([&] { check_step(t, solved, bounds_.back()); });
    if (count_ones(d) == 0) return x;
    left_out = ~d;

    const Square c = identity() + w * ((outer_product(next, next) & d) + t);
    const Square v0_v_w = v0_v * w;
    gpu_.add_inner_product(x, v, transpose(v0_v_w));
    gpu_.mask(next, d);
    gpu_.add_inner_product(next, v, c);
    gpu_.add_inner_product(next, p, t & d);
    gpu_.mask(p, left_out);
    gpu_.add_inner_product(p, v, w);
    std::swap(v, next);
    v0_v = v0_v * c + v0_p * (t & d);
    v0_p = v0_v_w + (v0_p & left_out);
    progress(solved);
  }
}

// If M x = M y, then x + y is in the null space of M, which holds that of A, or of A R.
Candidates Solver::run(std::mt19937_64& random, const std::function<void(uint32_t)>& progress) {
  const Block y = random_block(random);
  Block m_y(y.size());
  times_m(m_y, y);
  Block x = solve(std::move(m_y), progress);
  gpu_.add(x, y);
  if (scrambling_) {
    gpu_.multiply(scrambling_->column_sized, scrambling_->r, x);
    std::swap(x, scrambling_->column_sized);
  }
  return {ranks_.gather(x.download(), bounds_), times_a(x).download()};
}

}  // namespace lanczos
