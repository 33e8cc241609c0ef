#include "flow/shapes.h"

#include <algorithm>

#include "flow/dependence.h"
#include "flow/limits.h"

namespace softwarp::flow {
namespace {

constexpr u64 kMaxWaitingPairs = 2'000'000;
constexpr unsigned kMaxRounds = 200;

std::vector<bool> find_address_parts(const Graph& graph) {
  std::vector<bool> parts(graph.registers.size());
  for (const Block& block : graph.blocks) {
    for (const Instruction& instruction : block.code) {
      if (instruction.accesses_memory()) mark({instruction.sources[0]}, parts);
    }
  }
  mark_sources(graph, may_keep_stride, parts);
  return parts;
}

std::vector<BlockId> with(std::vector<BlockId> blocks, std::span<const BlockId> more) {
  blocks.insert(blocks.end(), more.begin(), more.end());
  std::ranges::sort(blocks);
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return blocks;
}

}  // namespace

// Starts from "nothing diverges", and weakens that until it holds.
Shapes::Shapes(const Program& program, std::optional<Dim3> block, Certainty certainty)
    : program_(program),
      block_(block),
      certainty_(certainty),
      feeds_address_(find_address_parts(program.graph)),
      registers_(program.graph.registers.size()),
      waiting_(program.graph.blocks.size()) {
  do {
    if (++round_ > kMaxRounds) throw LimitExceeded("too long a chain of loop-carried values");
    changed_ = false;
    for (BlockId id = 0; id < program.graph.exit(); ++id) visit(id);
  } while (changed_);
}

Shape Shapes::of(const Operand& operand) const {
  return operand.is_register() ? of(operand.id) : Shape::constant(operand.bits);
}

Shape Shapes::of_result(const Instruction& instruction) const {
  std::vector<Shape> sources;
  sources.reserve(instruction.sources.size());
  for (const Operand& source : instruction.sources) sources.push_back(of(source));
  return result_shape(
      instruction, sources,
      {block_, program_.local_stride, any_marked(instruction.results, feeds_address_)});
}

bool Shapes::is_needed_by_waiting_lanes(RegisterId id, BlockId block) const {
  return std::ranges::any_of(waiting_[block], [&](BlockId other) {
    return program_.liveness.is_live_at_start(id, other);
  });
}

void Shapes::visit(BlockId block) {
  for (const Instruction& instruction : program_.graph.blocks[block].code) {
    if (instruction.results.empty()) continue;
    const Shape shape = of_result(instruction);
    for (const Operand& result : instruction.results) {
      if (!result.is_register() || of(result.id).is_varying()) continue;
      write(result.id, is_needed_by_waiting_lanes(result.id, block) ? Shape::varying() : shape);
    }
  }
  if (certainty_ == Certainty::Proved) leave(block);
}

void Shapes::write(RegisterId id, Shape shape) {
  std::optional<Shape>& current = registers_[id];
  if (current) {
    shape = join(*current, shape);
    // A counter would otherwise gain one bit a round.
    if (round_ > 1 && shape.magnitude != current->magnitude) shape.magnitude = 64;
  }
  changed_ |= current != shape;
  current = shape;
}

void Shapes::leave(BlockId id) {
  const Block& block = program_.graph.blocks[id];
  const Instruction& last = block.code.back();
  const std::vector<BlockId> waiting = waiting_[id];

  // The block may be passed over for lack of lanes, or all of its lanes may retire.
  reach(waiting);
  if (last.op == Op::Wait) return;

  // Lanes may have gone to any successor from the one that runs next onwards.
  const bool diverges = !last.sources.empty() && !of(last.sources[0]).is_uniform();
  const std::vector<BlockId> targets = with({}, block.successors);
  for (size_t i = 0; i < targets.size(); ++i) {
    reach(with(waiting, std::span(targets).subspan(i, diverges ? targets.size() - i : 1)));
  }
}

// Lanes may be pending at these blocks, and the earliest is looked at next.
void Shapes::reach(std::vector<BlockId> pending) {
  std::erase(pending, program_.graph.exit());
  if (pending.size() < 2) return;
  std::vector<BlockId>& waiting = waiting_[pending[0]];
  const size_t before = waiting.size();
  waiting = with(std::move(waiting), std::span(pending).subspan(1));
  changed_ |= waiting.size() != before;
  waiting_total_ += waiting.size() - before;
  if (waiting_total_ > kMaxWaitingPairs) throw LimitExceeded("too many divergent paths");
}

}  // namespace softwarp::flow
