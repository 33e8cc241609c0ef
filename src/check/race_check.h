// Tells Races and Ordering what each instruction means for them.
#pragma once

#include "check/bounds.h"

namespace softwarp::check {

class RaceCheck {
 public:
  RaceCheck(LaunchChecker& launch, BlockReports& reports);

  void begin_block(std::span<const isa::Warp> warps, u64 block);

  // These come before and after an access, for the lanes that make it.
  void before(const ShadowedStep& step, const Placed& access, const AccessSite& site);
  void after(const ShadowedStep& step, const Placed& access, const AccessSite& site);

  void fence(const ShadowedStep& step);
  void synchronise_lanes(const ShadowedStep& step);

  // What stands for an instruction that groups asynchronous copies, or waits for them.
  void note(const ShadowedStep& step);

  void arrive(const isa::Warp& warp);
  void release(unsigned barrier, u32 waiting, u32 live);

 private:
  // A `cp.async` that has not been waited for.
  struct Copy {
    u64 address = 0;
    u32 bytes = 0;
    u32 group = 0;
  };

  struct Copies {
    std::vector<Copy> unfinished;  // oldest first
    u32 groups = 0;                // that have been committed
  };

  bool has_room();
  void add_stores(const ShadowedStep& step, const Placed& access, const AccessSite& site,
                  Mask lanes);
  void publish(const ShadowedStep& step, const Placed& access, const AccessSite& site);
  void finish_copies(u32 thread, u32 groups);

  LaunchChecker& launch_;
  BlockReports& reports_;
  Ordering ordering_;
  Races races_;
  std::vector<Copies> copies_;  // by thread; empty until there is one
  isa::Lanes<bool> phases_{};   // of the mbarriers that are being updated
};

}  // namespace softwarp::check
