// Instructions that are short sequences of others, or nothing at all.
#pragma once

#include "flow/builder.h"
#include "flow/scope.h"

namespace softwarp::flow {

// Emits what stands for `instruction`, which may be the instruction itself.
void emit_expanded(Builder& builder, Instruction instruction);

// The copies have several addresses, which an Instruction cannot hold.
bool is_copy(Op op);
void emit_copy(Builder& builder, Scope& scope, const ptx::Instruction& copy);

}  // namespace softwarp::flow
