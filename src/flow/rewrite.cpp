#include "flow/rewrite.h"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "flow/expand.h"

namespace softwarp::flow {
namespace {

void rewrite_set(Builder& builder, const Instruction& set) {
  const Operand holds = builder.compare(set.modifiers, set.sources);
  const u32 truth = set.type() == Type::F32 ? std::bit_cast<u32>(1.0F) : ~u32{0};
  builder.emit(Op::Selp, set.type(), set.results,
               {Operand::constant(truth, set.type()), Operand::constant(0, set.type()), holds});
}

void rewrite_slct(Builder& builder, Instruction slct) {
  slct.modifiers.add(Mod::Ge);
  const Operand holds =
      builder.compare(slct.modifiers, {slct.sources[2], Operand::constant(0, slct.types[1])});
  builder.emit(Op::Selp, slct.type(), slct.results, {slct.sources[0], slct.sources[1], holds});
}

// Generic addresses are host addresses, so a window's base is all that separates the two kinds.
void rewrite_cvta(Builder& builder, const Instruction& cvta) {
  Operand address = cvta.sources[0];
  if (is_window(cvta.space)) {
    const Operand base = builder.convert(builder.window_base(cvta.space), cvta.type());
    address = builder.compute(cvta.has(Mod::To) ? Op::Sub : Op::Add, cvta.type(), {address, base});
  }
  builder.move(cvta.results[0], address);
}

// All sources are read before any result is written.
void emit_parallel_moves(Builder& builder, const std::vector<Operand>& results,
                         std::vector<Operand> sources) {
  for (Operand& source : sources) source = builder.compute(Op::Mov, source.type, {source});
  for (size_t i = 0; i < results.size(); ++i) builder.move(results[i], sources[i]);
}

// The parts that make up the low or the high half of a 128-bit value.
std::vector<Operand> half_of(std::span<const Operand> parts, size_t half) {
  const auto chosen = parts.subspan(half * parts.size() / 2, parts.size() / 2);
  return {chosen.begin(), chosen.end()};
}

void rewrite_move(Builder& builder, Instruction move) {
  if (move.results.size() > 1 && move.results.size() == move.sources.size()) {
    emit_parallel_moves(builder, move.results, move.sources);
  } else if (move.type() == Type::B128) {
    for (size_t half = 0; half < 2; ++half) {
      builder.emit(move.op, Type::B64, half_of(move.results, half), half_of(move.sources, half));
    }
  } else {
    builder.emit(std::move(move));
  }
}

// Every barrier gets the sources: which barrier, how many threads (0 for all), and a vote.
void rewrite_barrier(Builder& builder, Instruction barrier) {
  const std::vector<Operand> results = std::exchange(barrier.results, {});
  if (!barrier.sources[1].is_present()) barrier.sources[1] = word(0);
  barrier.sources.resize(3, Operand::constant(0, Type::Pred));
  builder.emit(barrier);

  const BlockId after = builder.add_block();
  builder.end_block(Op::Wait, {}, {after});
  builder.continue_at(after);
  if (!results.empty()) {
    builder.emit({Op::BarrierResult, results, {}, barrier.types, barrier.modifiers});
  }
}

// A store with sinks among its elements.
void emit_element_stores(Builder& builder, const Instruction& store) {
  for (size_t i = 1; i < store.sources.size(); ++i) {
    if (!store.sources[i].is_present()) continue;
    Instruction& element = builder.emit(store);
    element.sources = {store.sources[0], store.sources[i]};
    element.offset += static_cast<i64>((i - 1) * ptx::bytes_of(store.type()));
  }
}

// Drops the cache policy, which is a hint, and gives `red` the result that `atom` has.
void rewrite_access(Builder& builder, Instruction access) {
  if (access.op == Op::Ld) access.sources.resize(1);
  if (access.op == Op::St || access.op == Op::Atom) access.sources.pop_back();
  if (access.is(ptx::kLoads) && access.results.empty()) {
    access.results.push_back({Operand::Kind::Absent, access.type()});
  }
  if (access.type() == Type::B128) access.types[0] = Type::B64;
  if (!std::ranges::all_of(access.sources, &Operand::is_present)) {
    return emit_element_stores(builder, access);
  }
  builder.emit(std::move(access));
}

}  // namespace

void emit_rewritten(Builder& builder, Instruction instruction) {
  switch (instruction.op) {
    case Op::Set:
      return rewrite_set(builder, instruction);
    case Op::Slct:
      return rewrite_slct(builder, std::move(instruction));
    case Op::Cvta:
      return rewrite_cvta(builder, instruction);
    case Op::Mov:
    case Op::Pack:
    case Op::Unpack:
      return rewrite_move(builder, std::move(instruction));
    case Op::Barrier:
      return rewrite_barrier(builder, std::move(instruction));
    case Op::Ld:
    case Op::St:
    case Op::Atom:
    case Op::AtomCas:
      return rewrite_access(builder, std::move(instruction));
    case Op::Prefetch:
      return;
    default:
      emit_expanded(builder, std::move(instruction));
  }
}

}  // namespace softwarp::flow
