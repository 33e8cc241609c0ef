// Turns a kernel into a graph, inlining its calls.
#pragma once

#include "flow/graph.h"
#include "flow/survey.h"

namespace softwarp::flow {

struct Lowered {
  Graph graph;  // in no order yet: the entry is Builder::kEntry and the exit Builder::kExit
  u64 local_bytes = 0;
};

// The survey must have found no obstacles.
Lowered lower(const ptx::Module& module, const ptx::Function& kernel, const Survey& survey);

}  // namespace softwarp::flow
