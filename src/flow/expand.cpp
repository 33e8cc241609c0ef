#include "flow/expand.h"

#include <utility>

#include "base/geometry.h"

namespace softwarp::flow {
namespace {

// One operation in single precision, with the modifiers of `whole`.
Instruction single(Op op, const Instruction& whole, Operand result) {
  return {op, {result}, {}, {Type::F32}, whole.modifiers};
}

void expand_pair(Builder& builder, Op op, const Instruction& pair) {
  std::array<Instruction, 2> halves;
  for (Instruction& half : halves) half = single(op, pair, builder.add_register(Type::F32));
  for (const Operand& source : pair.sources) {
    const std::vector parts{builder.add_register(Type::B32), builder.add_register(Type::B32)};
    builder.emit(Op::Unpack, Type::B64, parts, {source.as(Type::B64)});
    for (size_t i = 0; i < 2; ++i) halves[i].sources.push_back(parts[i].as(Type::F32));
  }
  for (const Instruction& half : halves) builder.emit(half);
  builder.emit(Op::Pack, Type::B64, {pair.results[0].as(Type::B64)},
               {halves[0].results[0].as(Type::B32), halves[1].results[0].as(Type::B32)});
}

void expand_mixed(Builder& builder, Op op, const Instruction& mixed) {
  Instruction operation = single(op, mixed, mixed.results[0]);
  operation.sources = mixed.sources;
  for (Operand& source : operation.sources) {
    if (source.type == Type::F32) continue;
    const Operand wide = builder.add_register(Type::F32);
    builder.emit({Op::CvtFloat, {wide}, {source}, {Type::F32, source.type}});
    source = wide;
  }
  builder.emit(std::move(operation));
}

void expand_relu(Builder& builder, Op op, const Instruction& relu) {
  const Operand chosen = builder.compute(op, Type::S32, relu.sources);
  builder.emit(Op::Max, Type::S32, relu.results, {chosen, Operand::constant(0, Type::S32)});
}

void expand_lop3_test(Builder& builder, Instruction lop3) {
  const Operand other = lop3.sources.back();
  lop3.sources.pop_back();
  const Operand value = builder.compute(Op::Lop3, Type::B32, lop3.sources);
  lop3.modifiers.add(Mod::Ne);
  builder.emit(
      comparison(lop3.results[1], lop3.modifiers, {value, Operand::constant(0, Type::B32), other}));
  builder.emit(Op::Mov, Type::B32, {lop3.results[0]}, {value});
}

void expand_set_to_half(Builder& builder, const Instruction& set) {
  const Operand holds = builder.compare(set.modifiers, set.sources);
  const u64 one = set.type() == Type::F16 ? 0x3c00 : 0x3f80;
  builder.emit(Op::Selp, Type::B16, {set.results[0].as(Type::B16)},
               {Operand::constant(one, Type::B16), Operand::constant(0, Type::B16), holds});
}

// A report of a fault takes the size of an update from its results.
void emit_update(Builder& builder, Instruction update) {
  if (update.results.empty()) update.results.push_back(absent(update.type()));
  if (update.type() == Type::B128) update.types[0] = Type::B64;
  builder.emit(std::move(update));
}

// Only each element is atomic. No result is written until all sources have been read.
void expand_vector_atomic(Builder& builder, const Instruction& vector) {
  const Type type = vector.type();
  std::vector<Operand> olds;
  for (size_t i = 0; i + 2 < vector.sources.size(); ++i) {
    Instruction element = vector;
    element.op = type == Type::F32 ? Op::Atom : Op::AtomHalf;
    element.results = {olds.emplace_back(builder.add_register(type))};
    element.sources = {vector.sources[0], vector.sources[1 + i]};
    element.offset += static_cast<i64>(i * ptx::bytes_of(type));
    builder.emit(std::move(element));
  }
  const Type bits = ptx::type_of(ptx::TypeKind::Bits, ptx::bits_of(type));
  for (size_t i = 0; i < vector.results.size(); ++i) {
    builder.emit(Op::Mov, bits, {vector.results[i].as(bits)}, {olds[i].as(bits)});
  }
}

void emit_note(Builder& builder, Instruction noted) {
  noted.op = Op::Note;
  if (builder.is_for_checker()) builder.emit(std::move(noted));
}

// The copies that it tracks are done. Without `.noinc` it arrives as often as it adds arrivals.
void expand_tracking(Builder& builder, Instruction track) {
  emit_note(builder, track);
  if (!track.has(Mod::Noinc)) return;
  track.op = Op::MbarrierArrive;
  track.sources.push_back(absent(Type::U32));
  emit_update(builder, std::move(track));
}

}  // namespace

void emit_expanded(Builder& builder, Instruction instruction) {
  switch (instruction.op) {
    case Op::FAddPair:
      return expand_pair(builder, Op::FAdd, instruction);
    case Op::FSubPair:
      return expand_pair(builder, Op::FSub, instruction);
    case Op::FMulPair:
      return expand_pair(builder, Op::FMul, instruction);
    case Op::FmaPair:
      return expand_pair(builder, Op::Fma, instruction);
    case Op::FAddMixed:
      return expand_mixed(builder, Op::FAdd, instruction);
    case Op::FSubMixed:
      return expand_mixed(builder, Op::FSub, instruction);
    case Op::FmaMixed:
      return expand_mixed(builder, Op::Fma, instruction);
    case Op::MinRelu:
      return expand_relu(builder, Op::Min, instruction);
    case Op::MaxRelu:
      return expand_relu(builder, Op::Max, instruction);
    case Op::Lop3Test:
      return expand_lop3_test(builder, std::move(instruction));
    case Op::SetToHalf:
      return expand_set_to_half(builder, instruction);
    case Op::AtomVector:
      return expand_vector_atomic(builder, instruction);
    case Op::AtomHalf:
    case Op::AtomWide:
      instruction.sources.pop_back();  // the cache policy
      [[fallthrough]];
    case Op::AtomWideCas:
    case Op::MbarrierTransact:
      return emit_update(builder, std::move(instruction));
    case Op::MbarrierTrack:
      return expand_tracking(builder, std::move(instruction));
    case Op::CreatePolicy:
      builder.emit(Op::Mov, Type::B64, instruction.results, {Operand::constant(0, Type::B64)});
      return;
    case Op::ApplyPriority:
    case Op::Discard:
    case Op::Pmevent:
    case Op::PrefetchBulk:
    case Op::MbarrierInval:
    case Op::GridDependency:  // a stream's kernels never overlap
    case Op::ProxyFence:
      return;
    case Op::CopyWait:
      return emit_note(builder, std::move(instruction));
    default:
      if (instruction.is(ptx::kCollective) && instruction.has(Mod::Aligned)) {
        instruction.sources.push_back(Operand::constant(kAllLanes, Type::B32));
      }
      builder.emit(std::move(instruction));
  }
}

}  // namespace softwarp::flow
