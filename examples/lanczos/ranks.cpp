#include "ranks.h"

#ifdef LANCZOS_MPI

#include <mpi.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

namespace lanczos {
namespace {

// With no launcher, MPI_Init would start a daemon of its own, for nothing.
bool has_launcher() {
  return std::getenv("OMPI_COMM_WORLD_SIZE") || std::getenv("PMIX_RANK") || std::getenv("PMI_RANK");
}

struct Layout {
  explicit Layout(const std::vector<uint32_t>& bounds) : offsets(bounds.begin(), bounds.end() - 1) {
    for (size_t i = 1; i < bounds.size(); ++i) counts.push_back(bounds[i] - bounds[i - 1]);
  }
  std::vector<int> offsets, counts;
};

}  // namespace

Ranks::Ranks() {
  if (!has_launcher()) return;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_size(MPI_COMM_WORLD, &size_);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm machine;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
  MPI_Comm_rank(machine, &local_rank_);
  MPI_Comm_free(&machine);
}

Ranks::~Ranks() {
  if (has_launcher()) MPI_Finalize();
}

void Ranks::together(const std::function<void()>& work) {
  if (size_ == 1) return work();
  std::string message;
  int first_failure = size_;
  try {
    work();
  } catch (const std::runtime_error& failure) {
    message = (is_root() ? "" : "rank " + std::to_string(rank_) + ": ") + failure.what();
    first_failure = rank_;
  }
  MPI_Allreduce(MPI_IN_PLACE, &first_failure, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (first_failure == size_) return;
  int length = message.size();
  MPI_Bcast(&length, 1, MPI_INT, first_failure, MPI_COMM_WORLD);
  message.resize(length);
  MPI_Bcast(message.data(), length, MPI_CHAR, first_failure, MPI_COMM_WORLD);
  failed_together_ = true;
  if (is_root()) throw std::runtime_error(message);
  std::exit(EXIT_FAILURE);
}

void Ranks::abort() const {
  if (size_ > 1 && !failed_together_) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

void Ranks::broadcast(uint32_t* values, int count) const {
  if (size_ > 1) MPI_Bcast(values, count, MPI_UINT32_T, 0, MPI_COMM_WORLD);
}

void Ranks::sum(Row* rows, size_t count) const {
  constexpr size_t kMostAtOnce = size_t{1} << 24;
  for (size_t done = 0; size_ > 1 && done < count; done += kMostAtOnce) {
    MPI_Allreduce(MPI_IN_PLACE, rows + done, std::min(count - done, kMostAtOnce) * (kBits / 64),
                  MPI_UINT64_T, MPI_BXOR, MPI_COMM_WORLD);
  }
}

std::vector<uint32_t> Ranks::scatter(const std::vector<uint32_t>& whole,
                                     const std::vector<uint32_t>& bounds) const {
  if (size_ == 1) return whole;
  const Layout layout(bounds);
  std::vector<uint32_t> part(layout.counts[rank_]);
  MPI_Scatterv(whole.data(), layout.counts.data(), layout.offsets.data(), MPI_UINT32_T, part.data(),
               part.size(), MPI_UINT32_T, 0, MPI_COMM_WORLD);
  return part;
}

std::vector<Row> Ranks::gather(const std::vector<Row>& part,
                               const std::vector<uint32_t>& bounds) const {
  if (size_ == 1) return part;
  const Layout layout(bounds);
  std::vector<Row> whole(is_root() ? bounds.back() : 0);
  MPI_Datatype row;
  MPI_Type_contiguous(kBits / 64, MPI_UINT64_T, &row);
  MPI_Type_commit(&row);
  MPI_Gatherv(part.data(), part.size(), row, whole.data(), layout.counts.data(),
              layout.offsets.data(), row, 0, MPI_COMM_WORLD);
  MPI_Type_free(&row);
  return whole;
}

}  // namespace lanczos

#else

namespace lanczos {

Ranks::Ranks() = default;
Ranks::~Ranks() = default;
void Ranks::together(const std::function<void()>& work) { work(); }
void Ranks::abort() const {}
void Ranks::broadcast(uint32_t*, int) const {}
void Ranks::sum(Row*, size_t) const {}

std::vector<uint32_t> Ranks::scatter(const std::vector<uint32_t>& whole,
                                     const std::vector<uint32_t>&) const {
  return whole;
}

std::vector<Row> Ranks::gather(const std::vector<Row>& part, const std::vector<uint32_t>&) const {
  return part;
}

}  // namespace lanczos

#endif
