// Walks a kernel and the functions that it calls, to lay out their memory and to find whatever
// keeps the kernel from running.
#pragma once

#include <unordered_map>

#include "flow/summary.h"

namespace softwarp::flow {

// One function's local variables, and the parameters of the calls that it makes.
struct FrameLayout {
  std::unordered_map<u32, u64> offsets;  // by variable
  u64 bytes = 0;
  u64 alignment = 1;
};

struct Survey {
  Summary summary;
  std::unordered_map<u32, u64> shared_offsets;     // by variable
  std::unordered_map<u32, u64> parameter_offsets;  // by variable
  std::unordered_map<const ptx::Function*, FrameLayout> frames;
};

Survey survey_kernel(const ptx::Module& module, const ptx::Function& kernel);

// The function that a direct call runs, through aliases.
const ptx::Function& callee_of(const ptx::Module& module, const ptx::Instruction& call);

}  // namespace softwarp::flow
