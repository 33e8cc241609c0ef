#include "ptx/rules.h"

#include "ptx/fragments.h"
#include "ptx/textures.h"
#include "ptx/video.h"

namespace softwarp::ptx {
namespace {

using Kind = Operand::Kind;

class Rules {
 public:
  Rules(const Context& context, const Instruction& instruction)
      : context_(context), instruction_(instruction), types_(instruction.types) {}

  void check() const {
    switch (instruction_.op) {
      case Op::CvtFloat:
        check_rounding();
        [[fallthrough]];
      case Op::CvtToInt:
      case Op::CvtFromInt:
        return check_flush();
      case Op::Set:
      case Op::SetToHalf:
        return check_comparison(types_[1]);
      case Op::Setp:
        return check_comparison(types_[0]);
      case Op::St:
        check_store_target();
        [[fallthrough]];
      case Op::Ld:
        check_width();
        require(!has({Mod::Nc}) || instruction_.space == Space::Global,
                "needs '.global' for '.nc'");
        [[fallthrough]];
      case Op::Atom:
      case Op::AtomHalf:
      case Op::AtomVector:
      case Op::AtomWide:
        return check_cache_hint();
      case Op::Cvta:
        return check_cvta();
      case Op::Shfl:
      case Op::Vote:
        return require(
            has({Mod::Sync}) || context_.module.target < 70 || context_.module.version < 64,
            "needs '.sync' on sm_70 and higher");
      case Op::Barrier:
        return check_barrier();
      case Op::CopyAsync:
        return check_copy_size();
      case Op::Tex:
      case Op::TexLevel:
      case Op::Tld4:
        return check_fetch();
      case Op::MmaSparse:
        return check_sparsity_selector();
      default:
        if (has_any(instruction_.op, kVideo)) check_selectors(context_, instruction_);
    }
  }

 private:
  bool has(std::initializer_list<Mod> any) const { return instruction_.modifiers.has_any(any); }

  void require(bool holds, std::string_view complaint) const {
    if (!holds) context_.fail(instruction_.location, "'{}' {}", instruction_.spelling, complaint);
  }

  // Manual section 9.7.9.21. ptxas lets any conversion from or to bf16 name a rounding.
  void check_rounding() const {
    const bool rounds = has({Mod::Rn, Mod::Rz, Mod::Rm, Mod::Rp});
    const bool rounds_to_integer = has({Mod::Rni, Mod::Rzi, Mod::Rmi, Mod::Rpi});
    require(!rounds_to_integer || types_[0] == types_[1],
            "can round to an integer only between equal types");
    if (bits_of(types_[0]) < bits_of(types_[1])) {
      require(rounds, "loses precision, so it needs '.rn', '.rz', '.rm' or '.rp'");
    } else if (types_[0] != Type::BF16 && types_[1] != Type::BF16) {
      require(!rounds, "is exact, so it takes no rounding modifier");
    }
  }

  void check_flush() const {
    require(!has({Mod::Ftz}) || types_[0] == Type::F32 || types_[1] == Type::F32,
            "has '.ftz', which applies only to '.f32'");
  }

  // Manual section 9.3.1.
  void check_comparison(Type type) const {
    require(kind_of(type) != TypeKind::Bits || has({Mod::Eq, Mod::Ne}),
            "compares bits, which have only '.eq' and '.ne'");
    require(!is_signed(type) || !has({Mod::Lo, Mod::Ls, Mod::Hi, Mod::Hs}),
            "uses an unsigned comparison on a signed type");
    check_flush();
  }

  void check_width() const {
    const Operand& data = instruction_.operands[instruction_.op == Op::Ld ? 0 : 1];
    const size_t bits = data.elements.size() * bits_of(types_[0]);
    require(bits <= 256, "moves more than 256 bits");
    require(bits <= 128 || context_.module.target >= 100, "needs '.target sm_100' or higher");
  }

  void check_store_target() const {
    const Operand& base = instruction_.operands[0].elements[0];
    const Function& function = context_.module.functions[context_.current.index];
    if (base.kind != Kind::Variable || !function.is_kernel || function.parameters.empty()) return;
    require(base.index < function.parameters.front().index ||
                base.index > function.parameters.back().index,
            "cannot write to a kernel's parameter");
  }

  void check_cache_hint() const {
    const bool has_policy =
        instruction_.operands.size() > 2 && instruction_.operands.back().kind != Kind::Absent;
    require(has_policy || !has({Mod::L2CacheHint}), "needs a cache policy as its last operand");
    require(!has_policy || has({Mod::L2CacheHint}), "needs '.L2::cache_hint' for a cache policy");
  }

  void check_copy_size() const {
    const u64 size = instruction_.operands[2].value;
    require(size == 16 || !has({Mod::Cg}), "copies 16 bytes");
    require(size == 4 || size == 8 || size == 16, "copies 4, 8 or 16 bytes");
  }

  // Manual section 9.7.10.3.
  void check_fetch() const {
    const bool compares = instruction_.operands.back().kind != Kind::Absent;
    const bool has_offsets = instruction_.operands.end()[-2].kind != Kind::Absent;
    const bool is_cube = geometry_of(instruction_.modifiers).is_cube;
    require(types_[1] == Type::F32 || !(is_cube || compares), "needs '.f32' coordinates");
    require(!has_offsets || !is_cube, "takes no offsets");
    require(!compares || !has({Mod::Dim3}), "takes no depth to compare");
  }

  // Manual section 9.7.14.6.1.
  void check_sparsity_selector() const {
    const Fragment a = fragment_of(Matrix::A, instruction_.op, instruction_.modifiers, types_);
    require(instruction_.operands.back().value < 4 / metadata_lanes(a),
            "has no such sparsity selector");
  }

  void check_cvta() const {
    const Kind source = instruction_.operands[1].kind;
    require(source != Kind::Function, "cannot take the address of a function");
    require(source != Kind::Variable || !has({Mod::To}), "takes a generic address, not a variable");
  }

  void check_barrier() const {
    const size_t first = has({Mod::Red}) ? 1 : 0;
    const Operand& number = instruction_.operands[first];
    const Operand& threads = instruction_.operands[first + 1];
    if (number.kind == Kind::Immediate && number.value > 15) {
      context_.fail(number.location, "barriers are numbered from 0 to 15");
    }
    if (threads.kind == Kind::Immediate && threads.value % kWarpSize != 0) {
      context_.fail(threads.location, "a barrier's thread count is a multiple of {}", kWarpSize);
    }
  }

  const Context& context_;
  const Instruction& instruction_;
  const std::array<Type, 4>& types_;
};

}  // namespace

void check_rules(const Context& context, const Instruction& instruction) {
  Rules(context, instruction).check();
}

}  // namespace softwarp::ptx
