// Chooses the form that an instruction's operands fit, and checks each operand against it.
#pragma once

#include "ptx/context.h"
#include "ptx/opcodes.h"

namespace softwarp::ptx {

// Moves `written` into `instruction.operands` in the form's positions, with the form's types.
// Sets `instruction.op`, or `instruction.unsupported` for operands that we don't execute.
void bind_operands(Context& context, const Opcode& opcode, std::vector<Operand>& written,
                   Instruction& instruction);

// Whether a register of type `held` can stand for a `wanted`. Manual section 9.4.
bool is_compatible(Type held, Type wanted, bool may_be_wider);

}  // namespace softwarp::ptx
