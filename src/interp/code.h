// A kernel decoded for the interpreter: its blocks' instructions, one after the other.
#pragma once

#include <span>

#include "flow/program.h"
#include "interp/invariants.h"
#include "interp/slots.h"
#include "isa/operation.h"

namespace softwarp::interp {

// An index into the steps. A lower one is earlier in the scheduling order.
using Counter = u32;

struct Step {
  enum class Kind : u8 { Run, Meet, Poll, Jump, Branch, Switch, Wait };

  isa::Operation operation;
  Kind kind = Kind::Run;
  bool starts_loop = false;
  std::array<Counter, 2> targets{};
  flow::Position position;
};

class Code {
 public:
  // `program` must outlive it.
  Code(const flow::Program& program, Simd simd, int turns_per_pause);
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;

  const flow::Graph& graph() const { return graph_; }
  const Slots& slots() const { return slots_; }
  const Step* steps() const { return steps_.data(); }

  // These come before a warp's first block of a launch, and hold for its later ones.
  std::span<const isa::Operation> invariants() const { return invariants_; }

  // All of them, by number.
  std::span<const isa::Operation> operations() const { return operations_; }

  int turns_per_pause() const { return turns_per_pause_; }

  Counter start_of(flow::BlockId block) const { return starts_[block]; }
  Counter exit() const { return starts_.back(); }

  // A polling block's first instruction comes after its poll.
  Counter counter_at(flow::Position position) const {
    return counters_[position.block][position.index];
  }

  // A Meet step's operation with its operands side by side, after the registers. Lanes that meet
  // from different instructions bring their operands there.
  const isa::Operation& meeting_operation(Counter counter) const { return meetings_.at(counter); }

  // For the registers and a meeting's operands.
  u32 bytes_per_warp() const { return slots_.bytes + meeting_bytes_; }

 private:
  Code(const flow::Program& program, Simd simd, int turns_per_pause, const Invariants& invariants);
  isa::Operation decode(const flow::Instruction& instruction);
  void add_step(const flow::Instruction& instruction, flow::Position position);

  const flow::Graph& graph_;
  Slots slots_;
  isa::Decoder decoder_;
  int turns_per_pause_;
  std::vector<Counter> starts_;
  std::vector<std::vector<Counter>> counters_;  // by block and index
  std::vector<Step> steps_;
  std::vector<isa::Operation> operations_;
  std::vector<isa::Operation> invariants_;
  std::map<Counter, isa::Operation> meetings_;
  u32 meeting_bytes_ = 0;
};

}  // namespace softwarp::interp
