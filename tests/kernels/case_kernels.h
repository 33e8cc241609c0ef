// Kernels that compute instruction cases. Each takes one buffer, in which every operand has a slot
// with an element for each thread. Blocks are one warp.
#pragma once

#include "kernels/cases.h"

namespace softwarp::test {

// How an instruction gets its operands. The JIT makes different code for each.
enum class Feed : u8 {
  Branch,     // each lane has its own case, and some lanes branch around the instruction
  Guard,      // the same, but with a guard predicate
  Uniform,    // each block has one case, read from one address, and results overwrite sources
  Immediate,  // each case has its own instruction
};

std::string_view describe(Feed feed);
constexpr bool is_masked(Feed feed) { return feed == Feed::Branch || feed == Feed::Guard; }

struct Slot {
  size_t offset = 0;
  size_t element_bytes = 0;

  size_t offset_for(size_t thread) const { return offset + thread * element_bytes; }
};

// One instruction of a kernel.
struct Step {
  Form cases;
  std::vector<Slot> sources;
  std::vector<Slot> results;
  Slot cell;
  Slot carry_in;
  Slot carry_out;
};

struct CaseKernel {
  std::string name;
  Feed feed;
  u32 blocks = 0;
  size_t buffer_bytes = 0;
  Slot is_active;  // for a masked feed
  std::vector<Step> steps;
};

struct CaseModule {
  ptx::Source source;
  std::vector<CaseKernel> kernels;
};

// Under a masked feed, this many blocks in a row have the same cases and different masks.
constexpr u32 kMasksPerCase = 4;

// Every case of the file as uniform operands, as immediates, and under a mask.
CaseModule build_case_module(const ptx::Source& cases);

}  // namespace softwarp::test
