// What all of code generation shares: the builder, the active lanes, and the registers.
//
// A value with a flow::Shape is held as its runs' bases: a scalar for one run, else a vector.
// A uniform predicate is an i1, and any other an i32 mask, since i1 vectors lower badly on AVX2.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <unordered_map>

#include "jit/compiled_kernel.h"

namespace softwarp::jit {

using flow::Instruction;
using flow::Operand;
using flow::Shape;
using llvm::Value;
using ptx::Mod;
using ptx::Op;

class Emitter {
 public:
  // `function` has the signature of an Entry. The builder starts in its first block.
  Emitter(const Plan& plan, Simd simd, isa::Decoder& decoder, Tables& tables,
          llvm::Function& function);

  llvm::IRBuilder<> ir;

  const Plan& plan() const { return plan_; }
  const flow::Shapes& shapes() const { return plan_.shapes(); }
  Simd simd() const { return simd_; }
  llvm::BasicBlock* add_block(const llvm::Twine& name = "");

  // A zeroed i32 variable, which LLVM will keep in a register.
  Value* add_mask_variable();

  // Continues with the code of a block, for these lanes.
  void begin_block(flow::BlockId block, Value* active);
  Value* active() const { return active_; }

  // `element` for one run, else a vector of it.
  static llvm::Type* type_for(llvm::Type* element, unsigned runs);
  llvm::Type* element_type(ptx::Type type);

  // The operand in the first lane of each of `runs` runs: as its storage, or as its type.
  Value* cells(const Operand& operand, unsigned runs);
  Value* read(const Operand& operand, unsigned runs);

  // The same for a value given by its bases.
  Value* resample(Value* bases, const Shape& shape, unsigned runs);

  // `value` has the operand's type or storage, and the given shape. A predicate may be an i1, a
  // vector of them, or a mask.
  void write(const Operand& operand, Value* value, const Shape& shape);

  // Turns what `write` takes into the operand's storage.
  Value* to_cells(const Operand& operand, Value* value);

  // Between the two forms of a predicate. `element` is what the vector will choose between.
  Value* mask_of(const Operand& predicate);
  Value* to_mask(Value* predicate);
  Value* to_vector(Value* mask, llvm::Type* element);
  Value* blend(Value* mask, Value* chosen, Value* other);

  // Runs the instruction's handler, and returns its results as `write` takes them.
  std::vector<Value*> call_handler(const Instruction& instruction, const Shape& shape);

  // A field of the isa::Warp, or of its isa::BlockState. The loads are of fields that stay the
  // same while the code runs.
  Value* warp_field(size_t offset);
  Value* block_field(size_t offset);
  Value* load_fixed(llvm::Type* type, Value* address);
  Value* window_base(ptx::Space space);

  // Records that the code is about to access memory itself, in case it faults.
  void mark_access(const Instruction& instruction, const Shape& address);

  Value* saved(u32 offset);
  void save_register(flow::RegisterId id);

 private:
  llvm::AllocaInst* add_variable(llvm::Type* type);
  llvm::Type* register_type(flow::RegisterId id);
  Value* home_of(flow::RegisterId id);
  Value* load_home(flow::RegisterId id);
  void store_as_saved(flow::RegisterId id, Value* value, Value* address);
  Value* value_of(flow::RegisterId id);
  Value* handler_result(const Instruction& instruction, const Operand& result, Value* address,
                        const Shape& shape);

  const Plan& plan_;
  Simd simd_;
  isa::Decoder& decoder_;
  Tables& tables_;
  llvm::Function& function_;
  Value* block_state_ = nullptr;
  llvm::AllocaInst* operands_ = nullptr;  // a handler's
  u32 operand_bytes_ = 0;
  std::vector<bool> outlives_block_;
  std::vector<Value*> variables_;

  // Of the current block.
  flow::BlockId block_ = 0;
  Value* active_ = nullptr;
  std::unordered_map<flow::RegisterId, Value*> values_;  // right in the active lanes only
  Value* marked_address_ = nullptr;
};

// The i-th of a value's runs.
Value* run_of(llvm::IRBuilder<>& ir, Value* bases, unsigned run);

// These lower the instructions that are worth it, and return false for the rest.
bool lower_arithmetic(Emitter& emitter, const Instruction& instruction, const Shape& shape,
                      std::span<Value* const> widened);
bool lower_memory(Emitter& emitter, const Instruction& instruction, const Shape& shape);
bool lower_warp_operation(Emitter& emitter, const Instruction& instruction, const Shape& shape);

// Fills in the function.
void emit_kernel(Emitter& emitter, llvm::Function& function);

}  // namespace softwarp::jit
