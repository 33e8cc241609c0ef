// Learns how far each of a compiled kernel's accesses moves from one block to the next, and makes
// it prefetch that far ahead. So it follows a tile, or a transposed row, as well as an array.
#pragma once

#include "jit/round.h"

namespace softwarp::device {

class PrefetchTuner {
 public:
  // For a new launch.
  void reset(jit::Round& round);

  // For a block that does not follow the last.
  void skip() { blocks_seen_ = 0; }

  // After a block, when the next is to follow.
  void observe(jit::Round& round, u32 streams) {
    if (blocks_seen_ < kBlocksToLearn) learn(round, streams);
  }

 private:
  static constexpr unsigned kBlocksToLearn = 3;

  void learn(jit::Round& round, u32 streams);

  unsigned blocks_seen_ = 0;
  std::array<u64, jit::Round::kMostStreams> places_{};
  std::array<i64, jit::Round::kMostStreams> steps_{};
};

}  // namespace softwarp::device
