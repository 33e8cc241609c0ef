// How much each lane of a load, a store or an atomic moves.
#pragma once

#include "flow/graph.h"

namespace softwarp::flow {

inline unsigned element_count(const Instruction& access) {
  return access.is(ptx::kLoads) ? access.results.size() : access.sources.size() - 1;
}

inline u32 lane_bytes(const Instruction& access) {
  return element_count(access) * ptx::bytes_of(access.type());
}

}  // namespace softwarp::flow
