// Where the interpreter keeps each register. Compilers number registers in thousands, so those
// that are never live together share a slot, and a warp's state stays in the cache.
#pragma once

#include "flow/program.h"

namespace softwarp::interp {

struct Slots {
  // Results that nothing reads go here.
  static constexpr u32 kDiscard = 0;

  std::vector<u32> offsets;  // by register
  u32 bytes = 0;
};

// The `kept` registers share with no other.
Slots assign_slots(const flow::Program& program, const std::vector<bool>& kept);

}  // namespace softwarp::interp
