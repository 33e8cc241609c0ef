// Pure instructions, on their operands' bases. Each must give the bits that its handler gives.
// Nothing may be poison, even in an inactive lane, since masks mix the lanes.
#include "isa/comparison.h"
#include "jit/emitter.h"

namespace softwarp::jit {
namespace {

using llvm::CmpInst;
using ptx::Type;
namespace intrinsic = llvm::Intrinsic;

class Arithmetic {
 public:
  Arithmetic(Emitter& emitter, const Instruction& instruction, const Shape& shape,
             std::span<Value* const> widened)
      : emitter_(emitter),
        ir_(emitter.ir),
        instruction_(instruction),
        shape_(shape),
        widened_(widened),
        type_(instruction.type()),
        bits_(ptx::bits_of(type_)) {}

  bool lower() {
    if (instruction_.op == Op::Setp) return lower_comparison();
    if (instruction_.op == Op::Unpack) return lower_unpack();
    Value* result = type_ == Type::Pred ? logic() : integer();
    if (result == nullptr) result = floating();
    if (result != nullptr) emitter_.write(instruction_.results[0], result, shape_);
    return result != nullptr;
  }

 private:
  bool has(Mod mod) const { return instruction_.has(mod); }
  Shape source_shape(unsigned index) const {
    return emitter_.shapes().of(instruction_.sources[index]);
  }
  Value* source(unsigned index) { return emitter_.read(instruction_.sources[index], shape_.runs); }
  llvm::Type* type_of(Type type) {
    return Emitter::type_for(emitter_.element_type(type), shape_.runs);
  }
  llvm::Type* integers(unsigned bits) {
    return Emitter::type_for(ir_.getIntNTy(bits), shape_.runs);
  }

  static Value* like(Value* model, u64 value) {
    return llvm::ConstantInt::get(model->getType(),
                                  value & low_bits(model->getType()->getScalarSizeInBits()));
  }
  static Value* float_like(Value* model, double value) {
    return llvm::ConstantFP::get(model->getType(), value);
  }

  Value* predicate(unsigned index) {
    return shape_.is_uniform() ? source(index) : emitter_.mask_of(instruction_.sources[index]);
  }

  Value* logic() {
    switch (instruction_.op) {
      case Op::Mov:
        return predicate(0);
      case Op::Not:
        return ir_.CreateNot(predicate(0));
      case Op::And:
        return ir_.CreateAnd(predicate(0), predicate(1));
      case Op::Or:
        return ir_.CreateOr(predicate(0), predicate(1));
      case Op::Xor:
        return ir_.CreateXor(predicate(0), predicate(1));
      default:
        return nullptr;
    }
  }

  Value* integer() {
    const bool has_sign = is_signed(type_);
    switch (instruction_.op) {
      case Op::Mov:
        return source(0);
      case Op::Add:
        return ir_.CreateAdd(source(0), source(1));
      case Op::Sub:
        return ir_.CreateSub(source(0), source(1));
      case Op::Neg:
        return ir_.CreateNeg(source(0));
      case Op::MulLo:
        return ir_.CreateMul(source(0), source(1));
      case Op::MadLo:
        return ir_.CreateAdd(ir_.CreateMul(source(0), source(1)), source(2));
      case Op::MulWide:
        return full_product();
      case Op::MadWide:
        return ir_.CreateAdd(full_product(), source(2));
      case Op::MulHi:
        if (bits_ == 64 && shape_.runs > 1) return nullptr;
        return ir_.CreateTrunc(ir_.CreateLShr(full_product(), bits_), type_of(type_));
      case Op::Div:
      case Op::Rem:
        return divide();
      case Op::Abs:
        return ir_.CreateBinaryIntrinsic(intrinsic::abs, source(0), ir_.getFalse());
      case Op::Min:
        return binary(has_sign ? intrinsic::smin : intrinsic::umin);
      case Op::Max:
        return binary(has_sign ? intrinsic::smax : intrinsic::umax);
      case Op::And:
        return ir_.CreateAnd(source(0), source(1));
      case Op::Or:
        return ir_.CreateOr(source(0), source(1));
      case Op::Xor:
        return ir_.CreateXor(source(0), source(1));
      case Op::Not:
        return ir_.CreateNot(source(0));
      case Op::Shl:
      case Op::Shr:
        return shift();
      case Op::Shf:
        if (!has(Mod::Wrap)) return nullptr;
        return ir_.CreateIntrinsic(has(Mod::Left) ? intrinsic::fshl : intrinsic::fshr,
                                   {type_of(type_)}, {source(1), source(0), source(2)});
      case Op::Bfe:
        return extract_field();
      case Op::Popc:
        return ir_.CreateTrunc(ir_.CreateUnaryIntrinsic(intrinsic::ctpop, source(0)), integers(32));
      case Op::Selp:
        return select();
      case Op::Pack:
        return pack();
      case Op::CvtInt:
        if (has(Mod::Sat)) return nullptr;
        if (!widened_.empty()) return widened_[0];
        return ir_.CreateIntCast(source(0), type_of(type_), is_signed(instruction_.types[1]));
      default:
        return nullptr;
    }
  }

  Value* binary(intrinsic::ID id) { return ir_.CreateBinaryIntrinsic(id, source(0), source(1)); }

  Value* full_product() {
    if (!widened_.empty()) return ir_.CreateMul(widened_[0], widened_[1]);
    const auto wide = [&](unsigned index) {
      return ir_.CreateIntCast(source(index), integers(2 * bits_), is_signed(type_));
    };
    return ir_.CreateMul(wide(0), wide(1));
  }

  // There is no vector division of integers, but LLVM multiplies instead for a constant divisor.
  Value* divide() {
    const std::optional<u64> constant = source_shape(1).as_constant();
    const bool is_cheap = constant && (bits_ < 64 || std::has_single_bit(*constant));
    const bool needs_floats = shape_.is_varying() && !is_cheap;
    if (needs_floats && bits_ == 64) return nullptr;
    Value* a = source(0);
    Value* b = source(1);
    Value* by_zero = ir_.CreateIsNull(b);
    Value* negates = is_signed(type_) ? ir_.CreateICmpEQ(b, like(b, ~u64{0})) : like(by_zero, 0);
    Value* divisor = ir_.CreateSelect(ir_.CreateOr(by_zero, negates), like(b, 1), b);
    Value* quotient = needs_floats       ? divide_as_floats(a, divisor)
                      : is_signed(type_) ? ir_.CreateSDiv(a, divisor)
                                         : ir_.CreateUDiv(a, divisor);
    quotient = ir_.CreateSelect(negates, ir_.CreateNeg(a), quotient);
    quotient = ir_.CreateSelect(by_zero, like(a, ~u64{0}), quotient);
    return instruction_.op == Op::Div ? quotient : ir_.CreateSub(a, ir_.CreateMul(quotient, b));
  }

  // Exact up to 32 bits. Multiplying by one reciprocal is too, once the dividend is moved half a
  // step away from zero: its rounding errors are then too small to cross an integer.
  Value* divide_as_floats(Value* a, Value* b) {
    const auto cast = [&](Value* value, llvm::Type* type) {
      return ir_.CreateCast(
          llvm::CastInst::getCastOpcode(value, is_signed(type_), type, is_signed(type_)), value,
          type);
    };
    Value* dividend = cast(a, type_of(Type::F64));
    if (!source_shape(1).is_uniform()) {
      return cast(ir_.CreateFDiv(dividend, cast(b, type_of(Type::F64))), a->getType());
    }
    Value* factor = reciprocal(cast(run_of(ir_, b, 0), ir_.getDoubleTy()));
    Value* half = float_like(dividend, 0.5);
    dividend =
        ir_.CreateFAdd(dividend, is_signed(type_) ? ir_.CreateCopySign(half, dividend) : half);
    return cast(ir_.CreateFMul(dividend, ir_.CreateVectorSplat(kWarpSize, factor)), a->getType());
  }

  Value* shift() {
    Value* value = source(0);
    Value* wanted = source(1);
    Value* is_too_far = ir_.CreateICmpUGE(wanted, like(wanted, bits_));
    Value* count = ir_.CreateZExtOrTrunc(
        ir_.CreateSelect(is_too_far, like(wanted, bits_ - 1), wanted), value->getType());
    if (instruction_.op == Op::Shr && is_signed(type_)) return ir_.CreateAShr(value, count);
    Value* shifted =
        instruction_.op == Op::Shl ? ir_.CreateShl(value, count) : ir_.CreateLShr(value, count);
    return ir_.CreateSelect(is_too_far, like(value, 0), shifted);
  }

  Value* extract_field() {
    const u64 position = source_shape(1).as_constant().value_or(bits_);
    const u64 length = source_shape(2).as_constant().value_or(0);
    if (length == 0 || position + length > bits_) return nullptr;
    Value* at_top = ir_.CreateShl(source(0), bits_ - position - length);
    return is_signed(type_) ? ir_.CreateAShr(at_top, bits_ - length)
                            : ir_.CreateLShr(at_top, bits_ - length);
  }

  Value* select() {
    const Operand& condition = instruction_.sources[2];
    if (source_shape(2).is_uniform()) {
      return ir_.CreateSelect(emitter_.cells(condition, 1), source(0), source(1));
    }
    return emitter_.blend(emitter_.mask_of(condition), source(0), source(1));
  }

  Value* pack() {
    const unsigned part_bits = bits_ / instruction_.sources.size();
    Value* whole = llvm::Constant::getNullValue(integers(bits_));
    for (unsigned i = 0; i < instruction_.sources.size(); ++i) {
      Value* part = ir_.CreateTrunc(emitter_.cells(instruction_.sources[i], shape_.runs),
                                    integers(part_bits));
      whole = ir_.CreateOr(ir_.CreateShl(ir_.CreateZExt(part, integers(bits_)), u64{i} * part_bits),
                           whole);
    }
    return whole;
  }

  bool lower_unpack() {
    const unsigned part_bits = bits_ / instruction_.results.size();
    Value* whole = source(0);
    for (unsigned i = 0; i < instruction_.results.size(); ++i) {
      Value* part = ir_.CreateTrunc(ir_.CreateLShr(whole, u64{i} * part_bits), integers(part_bits));
      emitter_.write(instruction_.results[i], part, shape_);
    }
    return true;
  }

  bool lower_comparison() {
    const u32 relations = isa::relations_of(instruction_);
    Value* holds = is_float(type_) ? compare_floats(relations) : compare_integers(relations);
    if (!shape_.is_uniform()) holds = emitter_.to_mask(holds);
    std::array<Value*, 2> results{holds, ir_.CreateNot(holds)};
    if (instruction_.sources.size() > 2) {
      const auto combination = has(Mod::And)  ? llvm::Instruction::And
                               : has(Mod::Or) ? llvm::Instruction::Or
                                              : llvm::Instruction::Xor;
      for (Value*& result : results) result = ir_.CreateBinOp(combination, result, predicate(2));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      emitter_.write(instruction_.results[i], results[i], shape_);
    }
    return true;
  }

  Value* compare_floats(u32 relations) {
    static_assert(int{CmpInst::FCMP_OEQ} == isa::kEqual &&
                  int{CmpInst::FCMP_OGT} == isa::kGreater && int{CmpInst::FCMP_OLT} == isa::kLess &&
                  int{CmpInst::FCMP_UNO} == isa::kUnordered);
    return ir_.CreateFCmp(static_cast<CmpInst::Predicate>(relations), flushed(0), flushed(1));
  }

  Value* compare_integers(u32 relations) {
    for (unsigned counter = 0; counter < 2; ++counter) {
      const Shape shape = source_shape(counter);
      if (bits_ >= 32 && shape.runs == 1 && shape.stride == 1 && shape.cannot_wrap(bits_) &&
          source_shape(1 - counter).is_uniform()) {
        return compare_counter(counter, relations);
      }
    }
    constexpr std::array kByRelations = {CmpInst::ICMP_EQ,  CmpInst::ICMP_UGT, CmpInst::ICMP_UGE,
                                         CmpInst::ICMP_ULT, CmpInst::ICMP_ULE, CmpInst::ICMP_NE};
    return compare(kByRelations.at(relations - 1), source(0), source(1));
  }

  Value* compare(CmpInst::Predicate predicate, Value* a, Value* b) {
    if (isa::compares_signed(instruction_))
      predicate = llvm::ICmpInst::getSignedPredicate(predicate);
    return ir_.CreateICmp(predicate, a, b);
  }

  // Lanes that count up by one pass a bound in order, so the mask is a matter of counting.
  Value* compare_counter(unsigned counter, u32 relations) {
    Value* first = emitter_.read(instruction_.sources[counter], 1);
    Value* bound = emitter_.read(instruction_.sources[1 - counter], 1);
    Value* distance = ir_.CreateBinaryIntrinsic(intrinsic::umin, ir_.CreateSub(bound, first),
                                                like(bound, kWarpSize));
    Value* reaches = compare(CmpInst::ICMP_ULE, first, bound);
    const auto lanes_below = [&](u64 extra) {
      Value* limit =
          ir_.CreateShl(ir_.getInt64(u64{1} << extra), ir_.CreateZExt(distance, ir_.getInt64Ty()));
      Value* lanes = ir_.CreateTrunc(ir_.CreateSub(limit, ir_.getInt64(1)), ir_.getInt32Ty());
      return ir_.CreateSelect(reaches, lanes, ir_.getInt32(0));
    };
    // Each relation's lanes are a difference of prefixes of the warp.
    const bool if_below = (relations & (counter == 0 ? isa::kLess : isa::kGreater)) != 0;
    const bool if_above = (relations & (counter == 0 ? isa::kGreater : isa::kLess)) != 0;
    const bool if_equal = (relations & isa::kEqual) != 0;
    Value* mask = ir_.getInt32(if_above ? kAllLanes : 0);
    if (if_equal != if_above) mask = ir_.CreateXor(mask, lanes_below(1));
    if (if_below != if_equal) mask = ir_.CreateXor(mask, lanes_below(0));
    return mask;
  }

  Value* flush(Value* value) {
    if (!has(Mod::Ftz) || !value->getType()->getScalarType()->isFloatTy()) return value;
    Value* bits = ir_.CreateBitCast(value, integers(32));
    Value* is_tiny = ir_.CreateIsNull(ir_.CreateAnd(bits, 0x7f800000));
    return ir_.CreateBitCast(ir_.CreateSelect(is_tiny, ir_.CreateAnd(bits, 0x80000000), bits),
                             value->getType());
  }

  Value* flushed(unsigned index) { return flush(source(index)); }

  // Directed rounding and the narrow formats are left to the handlers.
  Value* floating() {
    const auto is_narrow = [](Type type) { return type == Type::F16 || type == Type::BF16; };
    if (instruction_.modifiers.has_any({Mod::Rz, Mod::Rm, Mod::Rp}) || is_narrow(type_) ||
        is_narrow(instruction_.types[1])) {
      return nullptr;
    }
    if (instruction_.op == Op::CvtToInt) return to_integer();
    Value* result = nearest_result();
    if (result == nullptr) return nullptr;
    result = flush(result);
    if (!has(Mod::Sat)) return result;
    Value* zero = float_like(result, 0);
    Value* one = float_like(result, 1);
    result = ir_.CreateSelect(ir_.CreateFCmpOGT(result, zero), result, zero);
    return ir_.CreateSelect(ir_.CreateFCmpOLT(result, one), result, one);
  }

  Value* nearest_result() {
    switch (instruction_.op) {
      case Op::FAdd:
        return ir_.CreateFAdd(flushed(0), flushed(1));
      case Op::FSub:
        return ir_.CreateFSub(flushed(0), flushed(1));
      case Op::FMul:
        return ir_.CreateFMul(flushed(0), flushed(1));
      case Op::FDiv:
        return ir_.CreateFDiv(flushed(0), flushed(1));
      case Op::Fma:
        if (emitter_.simd() == Simd::Baseline) return nullptr;
        return ir_.CreateIntrinsic(intrinsic::fma, {type_of(type_)},
                                   {flushed(0), flushed(1), flushed(2)});
      case Op::Rcp:
        return reciprocal(flushed(0));
      case Op::Sqrt:
        return ir_.CreateUnaryIntrinsic(intrinsic::sqrt, flushed(0));
      case Op::Rsqrt:
        return reciprocal(ir_.CreateUnaryIntrinsic(intrinsic::sqrt, flushed(0)));
      case Op::FAbs:
        return magnitude(source(0));
      case Op::FNeg:
        return ir_.CreateFNeg(source(0));
      case Op::Copysign:
        return ir_.CreateCopySign(source(1), source(0));
      case Op::FMin:
      case Op::FMax:
        return extremum();
      case Op::CvtFromInt:
        if (ptx::bits_of(instruction_.types[1]) == 64 && shape_.is_varying()) return nullptr;
        return is_signed(instruction_.types[1]) ? ir_.CreateSIToFP(source(0), type_of(type_))
                                                : ir_.CreateUIToFP(source(0), type_of(type_));
      case Op::CvtFloat:
        if (emitter_.simd() == Simd::Baseline) return nullptr;
        return ir_.CreateFPCast(rounded(flushed(0)), type_of(type_));
      default:
        return nullptr;
    }
  }

  Value* magnitude(Value* value) {
    Value* result = ir_.CreateUnaryIntrinsic(intrinsic::fabs, value);
    return bits_ == 32 ? result : ir_.CreateSelect(ir_.CreateFCmpUNO(value, value), value, result);
  }

  Value* reciprocal(Value* value) { return ir_.CreateFDiv(float_like(value, 1), value); }

  Value* extremum() {
    if (has(Mod::PropagateNan) || has(Mod::Abs)) return nullptr;
    const bool is_max = instruction_.op == Op::FMax;
    Value* a = flushed(0);
    Value* b = flushed(1);
    Value* a_bits = ir_.CreateBitCast(a, integers(bits_));
    Value* b_bits = ir_.CreateBitCast(b, integers(bits_));
    Value* among_equals = is_max ? ir_.CreateAnd(a_bits, b_bits) : ir_.CreateOr(a_bits, b_bits);
    Value* result =
        ir_.CreateSelect(is_max ? ir_.CreateFCmpOGT(a, b) : ir_.CreateFCmpOLT(a, b), a, b);
    result = ir_.CreateSelect(ir_.CreateFCmpUNO(b, b), a, result);
    return ir_.CreateSelect(ir_.CreateFCmpOEQ(a, b), ir_.CreateBitCast(among_equals, a->getType()),
                            result);
  }

  Value* rounded(Value* value) {
    if (has(Mod::Rni)) return ir_.CreateUnaryIntrinsic(intrinsic::roundeven, value);
    if (has(Mod::Rzi)) return ir_.CreateUnaryIntrinsic(intrinsic::trunc, value);
    if (has(Mod::Rmi)) return ir_.CreateUnaryIntrinsic(intrinsic::floor, value);
    return has(Mod::Rpi) ? ir_.CreateUnaryIntrinsic(intrinsic::ceil, value) : value;
  }

  // The cast is poison out of range, where it is never the value chosen.
  Value* to_integer() {
    if (bits_ != 32 || emitter_.simd() == Simd::Baseline) return nullptr;
    const bool has_sign = is_signed(type_);
    Value* whole = rounded(flushed(0));
    Value* result =
        has_sign ? ir_.CreateFPToSI(whole, integers(32)) : ir_.CreateFPToUI(whole, integers(32));
    const auto unless = [&](Value* condition, u64 value) {
      result = ir_.CreateSelect(condition, like(result, value), result);
    };
    unless(ir_.CreateFCmpOGE(whole, float_like(whole, has_sign ? 0x1p31 : 0x1p32)),
           has_sign ? INT32_MAX : UINT32_MAX);
    unless(ir_.CreateFCmpOLE(whole, float_like(whole, has_sign ? -0x1p31 : 0)),
           has_sign ? 0x80000000 : 0);
    unless(ir_.CreateFCmpUNO(whole, whole), instruction_.types[1] == Type::F64 ? 0x80000000 : 0);
    return result;
  }

  Emitter& emitter_;
  llvm::IRBuilder<>& ir_;
  const Instruction& instruction_;
  const Shape& shape_;
  std::span<Value* const> widened_;
  Type type_;
  unsigned bits_;
};

}  // namespace

bool lower_arithmetic(Emitter& emitter, const Instruction& instruction, const Shape& shape,
                      std::span<Value* const> widened) {
  return instruction.is(ptx::kPure) && Arithmetic(emitter, instruction, shape, widened).lower();
}

}  // namespace softwarp::jit
