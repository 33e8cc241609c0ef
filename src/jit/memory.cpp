// Loads and stores whose addresses have a shape: one place for a whole run, or lanes side by side.
// Any other pattern is left to the handlers, whose loops are as fast and cost no compile time.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/MDBuilder.h>

#include "isa/indivisible.h"
#include "jit/emitter.h"

namespace softwarp::jit {
namespace {

using ptx::Space;
using Values = std::vector<Value*>;

class Transfer {
 public:
  Transfer(Emitter& emitter, const Instruction& instruction, const Shape& result_shape)
      : emitter_(emitter),
        ir_(emitter.ir),
        instruction_(instruction),
        result_shape_(result_shape),
        shape_(emitter.shapes().of(instruction.sources[0])),
        is_load_(instruction.op == Op::Ld),
        count_(is_load_ ? instruction.results.size() : instruction.sources.size() - 1),
        element_(ir_.getIntNTy(ptx::bits_of(instruction.type()))),
        lane_bytes_(count_ * ptx::bytes_of(instruction.type())),
        is_safe_(cannot_fault()) {}

  bool lower() {
    if (instruction_.space == Space::Local || isa::is_indivisible(instruction_)) return false;
    const bool is_one_place =
        shape_.stride == 0 && (is_load_ ? !shape_.is_varying() : shape_.runs == 1);
    const Shape hoped = emitter_.plan().hoped_shapes().of(instruction_.sources[0]);
    Values values;
    if (is_one_place || shape_.stride == lane_bytes_) {
      values = transfer();
    } else if (shape_.is_varying() && hoped.runs == 1 && hoped.stride == lane_bytes_) {
      values = transfer_if_contiguous();
    } else {
      return false;
    }
    for (size_t i = 0; i < values.size(); ++i) {
      emitter_.write(instruction_.results[i], values[i], result_shape_);
    }
    return true;
  }

 private:
  Values transfer() {
    if (!is_safe_) emitter_.mark_access(instruction_, shape_);
    if (is_load_) return shape_.stride == 0 ? load_per_run() : load_contiguous();
    shape_.stride == 0 ? store_last_lane() : store_contiguous();
    return {};
  }

  // Lanes that might have parted, in a loop with a remainder for instance, seldom have.
  Values transfer_if_contiguous() {
    const Operand& address = instruction_.sources[0];
    shape_ = {.stride = lane_bytes_};
    Value* expected = emitter_.resample(emitter_.cells(address, 1), shape_, kWarpSize);
    Value* differences =
        ir_.CreateOrReduce(ir_.CreateXor(emitter_.cells(address, kWarpSize), expected));
    const auto as_hoped = [&] {
      emitter_.mark_access(instruction_, shape_);
      return is_load_ ? separate(load_runs(nullptr)) : store_runs(interleaved());
    };
    return either(ir_.CreateAnd(is_full(), ir_.CreateIsNull(differences)), as_hoped,
                  [&] { return emitter_.call_handler(instruction_, result_shape_); });
  }

  // Whether every lane's address, active or not, is known to be in memory that is always there.
  bool cannot_fault() const {
    const u64 window_bytes = instruction_.space == Space::Shared ? isa::kSharedWindowBytes
                             : instruction_.space == Space::Param && is_load_
                                 ? emitter_.plan().program().summary.parameter_bytes
                                 : 0;
    const u64 highest = shape_.as_constant().value_or(low_bits(std::min<u8>(shape_.magnitude, 32)));
    return window_bytes != 0 && instruction_.offset >= 0 &&
           highest + instruction_.offset + lane_bytes_ <= window_bytes;
  }

  Value* pointer(unsigned run) {
    Value* base = run_of(ir_, emitter_.cells(instruction_.sources[0], shape_.runs), run);
    Value* start = flow::is_window(instruction_.space)
                       ? ir_.CreatePtrAdd(emitter_.window_base(instruction_.space),
                                          ir_.CreateSExt(base, ir_.getInt64Ty()))
                       : ir_.CreateIntToPtr(base, ir_.getPtrTy());
    return ir_.CreatePtrAdd(start, ir_.getInt64(instruction_.offset));
  }

  // An access that can fault must stay behind its mark. That also makes every one of them read or
  // write real memory, in order, which is all that x86 needs for `.volatile` to `.acquire`.
  Value* load(llvm::Type* type, Value* address) {
    if (is_safe_ && instruction_.space == Space::Param) return emitter_.load_fixed(type, address);
    return ir_.CreateAlignedLoad(type, address, llvm::Align(1), !is_safe_);
  }

  void store(Value* value, Value* address) {
    ir_.CreateAlignedStore(value, address, llvm::Align(1), !is_safe_);
  }

  Value* element_at(Value* address, unsigned index) {
    return ir_.CreateConstGEP1_32(element_, address, index);
  }

  Values load_per_run() {
    Values values(count_, llvm::PoisonValue::get(Emitter::type_for(element_, shape_.runs)));
    for (unsigned run = 0; run < shape_.runs; ++run) {
      Value* address = pointer(run);
      if (shape_.runs > 1 && !is_safe_) {
        // A run with no active lane reads something harmless instead.
        const u64 lanes = low_bits(shape_.run_length()) << run * shape_.run_length();
        address = ir_.CreateSelect(ir_.CreateIsNull(ir_.CreateAnd(emitter_.active(), lanes)),
                                   emitter_.block_field(0), address);
      }
      for (unsigned i = 0; i < count_; ++i) {
        Value* value = load(element_, element_at(address, i));
        values[i] = shape_.runs == 1 ? value : ir_.CreateInsertElement(values[i], value, run);
      }
    }
    return values;
  }

  Value* stored_value(unsigned index, unsigned runs) {
    return ir_.CreateTrunc(emitter_.cells(instruction_.sources[1 + index], runs),
                           Emitter::type_for(element_, runs));
  }

  // When lanes store to one place, the highest wins.
  void store_last_lane() {
    Value* leading =
        ir_.CreateBinaryIntrinsic(llvm::Intrinsic::ctlz, emitter_.active(), ir_.getTrue());
    Value* lane = ir_.CreateSub(ir_.getInt32(kWarpSize - 1), leading);
    for (unsigned i = 0; i < count_; ++i) {
      const bool is_uniform = emitter_.shapes().of(instruction_.sources[1 + i]).is_uniform();
      store(is_uniform ? stored_value(i, 1)
                       : ir_.CreateExtractElement(stored_value(i, kWarpSize), lane),
            element_at(pointer(0), i));
    }
  }

  unsigned run_elements() const { return shape_.run_length() * count_; }
  llvm::Type* run_type() const { return llvm::FixedVectorType::get(element_, run_elements()); }

  Value* part_for(Value* whole, unsigned run) {
    return ir_.CreateShuffleVector(
        whole, llvm::createSequentialMask(run * run_elements(), run_elements(), 0));
  }

  bool has_masked_instructions() const {
    return emitter_.simd() == Simd::Avx512 ||
           (emitter_.simd() == Simd::Avx2 && element_->getIntegerBitWidth() >= 32);
  }

  Value* element_mask() {
    return ir_.CreateShuffleVector(emitter_.to_vector(emitter_.active(), element_),
                                   llvm::createReplicatedMask(count_, kWarpSize));
  }

  // Masked accesses are slow on some CPUs, so a full warp avoids them.
  Value* is_full() { return ir_.CreateICmpEQ(emitter_.active(), ir_.getInt32(kAllLanes)); }

  template <class Usual, class Other>
  Values either(Value* condition, Usual usual, Other other) {
    std::array<llvm::BasicBlock*, 2> arms{emitter_.add_block(), emitter_.add_block()};
    llvm::BasicBlock* after = emitter_.add_block();
    ir_.CreateCondBr(condition, arms[0], arms[1],
                     llvm::MDBuilder(ir_.getContext()).createBranchWeights(8, 1));
    std::array<Values, 2> values;
    for (unsigned arm = 0; arm < 2; ++arm) {
      ir_.SetInsertPoint(arms[arm]);
      values[arm] = arm == 0 ? usual() : other();
      ir_.CreateBr(after);
    }
    ir_.SetInsertPoint(after);
    Values merged;
    for (size_t i = 0; i < values[0].size(); ++i) {
      llvm::PHINode* phi = ir_.CreatePHI(values[0][i]->getType(), 2);
      for (unsigned arm = 0; arm < 2; ++arm) phi->addIncoming(values[arm][i], arms[arm]);
      merged.push_back(phi);
    }
    return merged;
  }

  // All lanes' elements, in the order of memory. `mask` may be null.
  Value* load_runs(Value* mask) {
    llvm::SmallVector<Value*> runs;
    for (unsigned run = 0; run < shape_.runs; ++run) {
      runs.push_back(mask == nullptr
                         ? load(run_type(), pointer(run))
                         : ir_.CreateMaskedLoad(run_type(), pointer(run), llvm::Align(1),
                                                part_for(mask, run),
                                                llvm::Constant::getNullValue(run_type())));
    }
    return runs.size() == 1 ? runs[0] : llvm::concatenateVectors(ir_, runs);
  }

  Values separate(Value* elements) {
    Values values;
    for (unsigned i = 0; i < count_; ++i) {
      Value* lanes =
          ir_.CreateShuffleVector(elements, llvm::createStrideMask(i, count_, kWarpSize));
      values.push_back(emitter_.to_cells(instruction_.results[i], lanes));
    }
    return values;
  }

  Values load_contiguous() {
    if (is_safe_) return separate(load_runs(nullptr));
    if (!has_masked_instructions()) {
      return either(
          is_full(), [&] { return separate(load_runs(nullptr)); },
          [&] { return emitter_.call_handler(instruction_, result_shape_); });
    }
    return separate(either(
        is_full(), [&] { return Values{load_runs(nullptr)}; },
        [&] { return Values{in_order([&] { return load_runs(element_mask()); })}; })[0]);
  }

  // LLVM's masked accesses cannot be volatile.
  template <class Access>
  Value* in_order(Access access) {
    const auto fence = [&] {
      ir_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent, llvm::SyncScope::SingleThread);
    };
    fence();
    Value* value = access();
    fence();
    return value;
  }

  Value* interleaved() {
    llvm::SmallVector<Value*> values;
    for (unsigned i = 0; i < count_; ++i) values.push_back(stored_value(i, kWarpSize));
    if (count_ == 1) return values[0];
    return ir_.CreateShuffleVector(llvm::concatenateVectors(ir_, values),
                                   llvm::createInterleaveMask(kWarpSize, count_));
  }

  Values store_runs(Value* elements) {
    for (unsigned run = 0; run < shape_.runs; ++run) store(part_for(elements, run), pointer(run));
    return {};
  }

  void store_contiguous() {
    Value* elements = interleaved();
    either(
        is_full(), [&] { return store_runs(elements); },
        [&] {
          if (!is_safe_ && !has_masked_instructions()) {
            return emitter_.call_handler(instruction_, result_shape_);
          }
          in_order([&] { return store_masked(elements); });
          return Values{};
        });
  }

  // No other host thread sees shared memory, so inactive lanes can write back what is there.
  Value* store_masked(Value* elements) {
    Value* mask = element_mask();
    for (unsigned run = 0; run < shape_.runs; ++run) {
      Value* part = part_for(elements, run);
      if (is_safe_ && emitter_.simd() != Simd::Avx512) {
        store(ir_.CreateSelect(part_for(mask, run), part, load(run_type(), pointer(run))),
              pointer(run));
      } else {
        ir_.CreateMaskedStore(part, pointer(run), llvm::Align(1), part_for(mask, run));
      }
    }
    return nullptr;
  }

  Emitter& emitter_;
  llvm::IRBuilder<>& ir_;
  const Instruction& instruction_;
  const Shape& result_shape_;
  Shape shape_;  // of the address
  bool is_load_;
  unsigned count_;  // of elements in a lane
  llvm::Type* element_;
  u32 lane_bytes_;
  bool is_safe_;
};

}  // namespace

bool lower_memory(Emitter& emitter, const Instruction& instruction, const Shape& shape) {
  return (instruction.op == Op::Ld || instruction.op == Op::St) &&
         Transfer(emitter, instruction, shape).lower();
}

}  // namespace softwarp::jit
