#include "interp/code.h"

#include <utility>

namespace softwarp::interp {
namespace {

Step::Kind kind_of(const flow::Instruction& instruction) {
  switch (instruction.op) {
    case ptx::Op::Bra:
      return instruction.sources.empty() ? Step::Kind::Jump : Step::Kind::Branch;
    case ptx::Op::Brx:
      return Step::Kind::Switch;
    case ptx::Op::Wait:
      return Step::Kind::Wait;
    default:
      return instruction.waits_for_lanes() ? Step::Kind::Meet : Step::Kind::Run;
  }
}

}  // namespace

Code::Code(const flow::Program& program, Simd simd)
    : graph_(program.graph), slots_(assign_slots(program)), decoder_(simd) {
  Counter count = 0;
  for (const flow::Block& block : graph_.blocks) {
    starts_.push_back(count);
    count += block.code.size() + (block.polls ? 1 : 0);
  }
  steps_.reserve(count);
  for (flow::BlockId id = 0; id < graph_.exit(); ++id) {
    const flow::Block& block = graph_.blocks[id];
    if (block.polls) steps_.push_back({.kind = Step::Kind::Poll, .position = {id, 0}});
    for (u32 index = 0; index < block.code.size(); ++index)
      add_step(block.code[index], {id, index});
    steps_.back().targets = {starts_[block.successors.front()], starts_[block.successors.back()]};
  }
}

void Code::add_step(const flow::Instruction& instruction, flow::Position position) {
  const isa::Operation operation = decoder_.decode(instruction, [&](const flow::Operand& operand) {
    return operand.is_register() ? slots_.offsets[operand.id] : Slots::kDiscard;
  });
  if (instruction.waits_for_lanes()) {
    u32 end = slots_.bytes;
    const auto next_place = [&](const flow::Operand& operand) {
      return std::exchange(end, end + isa::register_bytes(flow::storage_of(operand.type)));
    };
    meetings_[steps_.size()] = decoder_.decode(instruction, next_place, isa::Constants::Placed);
    meeting_bytes_ = std::max(meeting_bytes_, end - slots_.bytes);
  }
  steps_.push_back({operation, kind_of(instruction), {}, position});
}

Counter Code::counter_at(flow::Position position) const {
  return starts_[position.block] + (graph_.blocks[position.block].polls ? 1 : 0) + position.index;
}

}  // namespace softwarp::interp
