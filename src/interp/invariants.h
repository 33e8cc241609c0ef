// The instructions that give a warp the same values in every block of a launch: its parameters and
// thread numbers, and what follows from those. The interpreter runs them once, and keeps them.
#pragma once

#include "flow/program.h"

namespace softwarp::interp {

struct Invariants {
  std::vector<flow::Position> instructions;  // in order, and each after those that it reads
  std::vector<bool> registers;
};

Invariants find_invariants(const flow::Program& program);

}  // namespace softwarp::interp
