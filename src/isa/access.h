// What the instructions that touch memory share.
#pragma once

#include <atomic>

#include "isa/handlers.h"

namespace softwarp::isa {

// Blames the instruction for any fault until the next access.
inline Access& begin_access(const Step& step) {
  Access& access = step.warp.block->access;
  access.instruction = &step.instruction();
  access.lanes = step.active;
  access.compiled_site = 0;
  return access;
}

// Each lane's host address, for an instruction whose first source is an address.
inline const u64* host_addresses(const Step& step) {
  const Space space = step.instruction().space;
  const u64 start = window_base(step.warp, space) + step.instruction().offset;
  u64* addresses = begin_access(step).addresses.data();
  if (flow::is_window(space)) {
    const u32* offsets = step.source<u32>(0);
#pragma GCC ivdep
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      addresses[lane] = start + static_cast<i32>(offsets[lane]);
    }
    if (const u32 stride = window_stride(step.warp, space); stride != 0) {
      for (u32 lane = 0; lane < kWarpSize; ++lane) addresses[lane] += u32{lane * stride};
    }
  } else {
    const u64* bases = step.source<u64>(0);
#pragma GCC ivdep
    for (unsigned lane = 0; lane < kWarpSize; ++lane) addresses[lane] = start + bases[lane];
  }
  // A fault must find all of that written.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return addresses;
}

// A program's pointers need not be aligned.
template <class T>
T read_memory(u64 address) {
  T value;
  std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
  return value;
}

template <class T>
void write_memory(u64 address, T value) {
  std::memcpy(reinterpret_cast<void*>(address), &value, sizeof value);
}

}  // namespace softwarp::isa
