// The processes that share the work: MPI's ranks, or this one alone.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "bits.h"

namespace lanczos {

// Every rank must make the same calls, in the same order.
class Ranks {
 public:
  Ranks();
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks();

  int size() const { return size_; }
  int rank() const { return rank_; }
  int rank_on_this_machine() const { return local_rank_; }
  bool is_root() const { return rank_ == 0; }

  // If `work` throws on any rank, the root throws its message and the others exit with it.
  void together(const std::function<void()>& work);

  // After any other error, ends the ranks that would wait for this one.
  void abort() const;

  void broadcast(uint32_t* values, int count) const;

  // Replaces the rows by their sum over the ranks.
  void sum(Row* rows, size_t count) const;

  // Rank r gets, or gives, the elements of the root's whole from bounds[r] to bounds[r + 1].
  std::vector<uint32_t> scatter(const std::vector<uint32_t>& whole,
                                const std::vector<uint32_t>& bounds) const;
  std::vector<Row> gather(const std::vector<Row>& part, const std::vector<uint32_t>& bounds) const;

 private:
  int size_ = 1, rank_ = 0, local_rank_ = 0;
  bool failed_together_ = false;
};

}  // namespace lanczos
