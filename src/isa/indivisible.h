// Vector accesses that other threads must never see half done, for both engines.
#pragma once

#include "flow/graph.h"

namespace softwarp::isa {

// The manual promises this only for `.b128`. But a GPU moves up to 16 bytes at once, and CUB's
// scans rely on it: they publish a status and a value with one `.v2` store.
inline bool is_indivisible(const flow::Instruction& access) {
  using enum ptx::Mod;
  const size_t count = access.op == ptx::Op::Ld ? access.results.size() : access.sources.size() - 1;
  return count > 1 && count * ptx::bytes_of(access.type()) <= 16 &&
         !flow::is_window(access.space) &&
         access.modifiers.has_any({Volatile, Relaxed, Acquire, Release, Cg, Cv, Wt});
}

}  // namespace softwarp::isa
