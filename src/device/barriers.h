// A block's sixteen barriers (manual 9.7.13.1). Sets of warps are masks, as sets of lanes are.
#pragma once

#include <span>
#include <utility>

#include "isa/warp.h"

namespace softwarp::device {

using WarpMask = u32;

class Barriers {
 public:
  void reset(std::span<isa::Warp> warps);

  WarpMask live() const { return live_; }

  // Each returns the warps that may now go on.
  WarpMask arrive(isa::Warp& warp);
  WarpMask retire(const isa::Warp& warp);

 private:
  struct Barrier {
    WarpMask waiting = 0;
    u32 arrived = 0;  // threads; a warp counts as full
    u32 expected = 0;
    isa::Tally tally;
  };

  WarpMask release_if_complete(unsigned index);

  std::span<isa::Warp> warps_;
  WarpMask live_ = 0;
  u32 in_use_ = 0;
  std::array<Barrier, isa::kBarriersPerBlock> barriers_;
};

inline WarpMask Barriers::arrive(isa::Warp& warp) {
  const isa::Arrival arrival = std::exchange(warp.arrival, {});
  const WarpMask self = WarpMask{1} << warp.index;
  Barrier& barrier = barriers_[arrival.barrier];
  in_use_ |= 1U << arrival.barrier;
  barrier.waiting |= arrival.waits ? self : 0;
  barrier.arrived += kWarpSize;
  barrier.expected = arrival.threads;
  if (arrival.voters != 0) {
    barrier.tally.voters += std::popcount(arrival.voters);
    barrier.tally.ayes += std::popcount(arrival.ayes);
  }
  return release_if_complete(arrival.barrier) | (arrival.waits ? 0 : self);
}

// Warps that have exited are never waited for.
inline WarpMask Barriers::release_if_complete(unsigned index) {
  Barrier& barrier = barriers_[index];
  const bool has_enough = barrier.expected != 0 && barrier.arrived >= barrier.expected;
  if (!has_enough && barrier.waiting != live_) return 0;
  if (barrier.tally.voters != 0) {
    for_each_lane(barrier.waiting, [&](unsigned warp) { warps_[warp].tally = barrier.tally; });
  }
  in_use_ &= ~(1U << index);
  return std::exchange(barrier, {}).waiting;
}

inline WarpMask Barriers::retire(const isa::Warp& warp) {
  live_ &= ~(WarpMask{1} << warp.index);
  WarpMask released = 0;
  for_each_lane(in_use_, [&](unsigned index) { released |= release_if_complete(index); });
  return released;
}

inline void Barriers::reset(std::span<isa::Warp> warps) {
  warps_ = warps;
  live_ = low_bits(warps.size());
  for_each_lane(std::exchange(in_use_, 0), [&](unsigned index) { barriers_[index] = {}; });
}

}  // namespace softwarp::device
