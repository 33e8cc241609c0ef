// Divergence analysis: where lanes may be waiting while others run, and each register's shape.
//
// The two depend on each other. A branch on a uniform predicate leaves no lanes behind, and a
// register keeps a shape only if no waiting lane still needs what a write would replace. That one
// condition covers values merged after a divergent branch and values that outlive a divergent
// loop. The waiting sets are thread frontiers (Diamos et al., 2011).
//
// It assumes that all of a warp's live lanes meet at each barrier, and that no lane parks or
// yields to another. Compiled code tests the first and leaves the rest to the interpreter.
#pragma once

#include "flow/program.h"
#include "flow/shape_rules.h"

namespace softwarp::flow {

class Shapes {
 public:
  // Hoped shapes are what the values would have if lanes never parted. Most do, most of the time.
  enum class Certainty : u8 { Proved, Hoped };

  // Throws LimitExceeded.
  Shapes(const Program& program, std::optional<Dim3> block,
         Certainty certainty = Certainty::Proved);

  Shape of(RegisterId id) const { return registers_[id].value_or(Shape::uniform()); }
  Shape of(const Operand& operand) const;

  // What the instruction computes. Its registers' shapes may say less.
  Shape of_result(const Instruction& instruction) const;

  // The later blocks where lanes may be pending while `block` runs, in order.
  const std::vector<BlockId>& waiting(BlockId block) const { return waiting_[block]; }

  // Whether a write in `block` must leave the register's inactive lanes alone.
  bool is_needed_by_waiting_lanes(RegisterId id, BlockId block) const;

 private:
  void visit(BlockId block);
  void write(RegisterId id, Shape shape);
  void leave(BlockId block);
  void reach(std::vector<BlockId> pending);

  const Program& program_;
  std::optional<Dim3> block_;
  Certainty certainty_;
  std::vector<bool> feeds_address_;
  std::vector<std::optional<Shape>> registers_;
  std::vector<std::vector<BlockId>> waiting_;
  u64 waiting_total_ = 0;
  unsigned round_ = 0;
  bool changed_ = false;
};

}  // namespace softwarp::flow
