// A kernel made ready for the engines.
#pragma once

#include "flow/graph.h"
#include "flow/liveness.h"
#include "flow/summary.h"

namespace softwarp::flow {

// Refers to its module. If the summary has obstacles, the rest is empty.
struct Program {
  Summary summary;
  Graph graph;
  Liveness liveness;

  // From one thread's local memory to the next one's.
  u32 local_stride = 0;

  // Whether any of its loops does.
  bool polls = false;

  // Whether it may call `printf`, and `malloc` or `free`.
  bool prints = false;
  bool uses_heap = false;

  u64 instruction_count() const;
};

Program prepare(const ptx::Module& module, const ptx::Function& kernel);

}  // namespace softwarp::flow
