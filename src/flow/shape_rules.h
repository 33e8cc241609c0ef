// The shape of each instruction's results, given those of its sources.
//
// Whatever shape a rule gives a pure instruction, the base of each run is the instruction's
// result in the first lane of that run. So a compiler needs no rule of its own.
#pragma once

#include <span>

#include "flow/graph.h"
#include "flow/shape.h"

namespace softwarp::flow {

struct ShapeContext {
  std::optional<Dim3> block;  // if the code is for blocks of one size
  u32 local_stride = 0;

  // Whether a strided 32-bit source keeps its stride when widened, although it might wrap within
  // a run. The compiled code must then test that it does not.
  bool tests_wrapping = false;
};

Shape result_shape(const Instruction& instruction, std::span<const Shape> sources,
                   const ShapeContext& context);

// Whether the instruction widens its first sources from 32 to 64 bits, and how many of them.
unsigned widened_sources(const Instruction& instruction);

// Whether a stride can pass through the instruction.
bool may_keep_stride(const Instruction& instruction);

}  // namespace softwarp::flow
