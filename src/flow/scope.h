// One inlined copy of a function: turns its PTX operands into the graph's.
#pragma once

#include <span>
#include <unordered_map>

#include "flow/builder.h"
#include "flow/survey.h"

namespace softwarp::flow {

// A place in memory: `base` plus `offset`, in `space`.
struct Address {
  Space space = Space::Generic;
  Operand base;
  i64 offset = 0;
};

class Scope {
 public:
  // The function's frame starts at or after `frame_start` in the thread's local memory.
  Scope(Builder& builder, const ptx::Module& module, const Survey& survey,
        const ptx::Function& function, u64 frame_start);

  const ptx::Function& function() const { return function_; }
  u64 frame_end() const { return frame_end_; }

  // Gives a formal parameter a place, in the caller's frame or in this one.
  void bind(u32 variable, const Address& address) { formals_[variable] = address; }
  Address allocate(u32 variable);

  Address address_of(u32 variable);
  Address address(const ptx::Operand& operand, const ptx::Instruction& instruction);

  // Each appends the operand's scalars. A 128-bit value is two, the low half first.
  void read(const ptx::Operand& operand, std::vector<Operand>& sources);
  void write(const ptx::Operand& operand, std::vector<Operand>& results);
  Operand read(const ptx::Operand& operand);

  // Call after emitting the instruction that `write` was for.
  void finish_writes();

 private:
  std::span<const Operand> parts_of(u32 ptx_register);
  Operand read_register(const ptx::Operand& operand);
  Operand read_special(const ptx::Operand& operand);

  Builder& builder_;
  const ptx::Module& module_;
  const Survey& survey_;
  const ptx::Function& function_;
  const FrameLayout& frame_;
  u64 frame_start_;
  u64 frame_end_;
  std::vector<std::array<Operand, 2>> registers_;
  std::unordered_map<u32, Address> formals_;
  std::vector<std::pair<Operand, Operand>> widenings_;  // a Long, and the Word to extend into it
};

}  // namespace softwarp::flow
