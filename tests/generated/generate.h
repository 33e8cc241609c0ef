// Seeded random kernels with no races: what they compute does not depend on the schedule.
#pragma once

#include <string>

#include "base/geometry.h"

namespace softwarp::test {

// The kernel's parameters are `in`, `out`, and this many 32-bit numbers.
constexpr unsigned kNumberParameters = 4;

// It reads up to this many bytes before and after `in`, and never writes there. Those bytes
// lie between guard pages, and the output ends at one.
constexpr u32 kInputReach = 1 << 20;

struct RandomKernel {
  static constexpr const char* kName = "generated";

  std::string ptx;
  Dim3 grid;
  Dim3 block;
  size_t output_bytes = 0;

  // If the threads are independent: the same kernel, for a launch in which each of them has a
  // block to itself. Otherwise empty.
  std::string one_thread_ptx;
};

RandomKernel generate_kernel(u64 seed);

}  // namespace softwarp::test
