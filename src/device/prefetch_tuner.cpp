#include "device/prefetch_tuner.h"

#include <cstdlib>
#include <utility>

#include "isa/prefetch.h"

namespace softwarp::device {
namespace {

// A block that moves further would push what it prefetched out of the cache again.
constexpr i64 kLongestStep = 32 << 10;

}  // namespace

void PrefetchTuner::reset(jit::Round& round) {
  round.distances.fill(isa::kPrefetchBytes);
  blocks_seen_ = 0;
}

void PrefetchTuner::learn(jit::Round& round, u32 streams) {
  ++blocks_seen_;
  for (u32 i = 0; i < streams; ++i) {
    const auto step =
        static_cast<i64>(round.streams[i] - std::exchange(places_[i], round.streams[i]));
    // Ragged rows move unevenly, and are best served by the usual distance.
    if (std::exchange(steps_[i], step) != step || blocks_seen_ < kBlocksToLearn) continue;
    if (step < -kLongestStep || step > kLongestStep) continue;
    round.distances[i] =
        step == 0 ? 0 : step * static_cast<i64>(ceil_div(isa::kPrefetchBytes, std::abs(step)));
  }
}

}  // namespace softwarp::device
