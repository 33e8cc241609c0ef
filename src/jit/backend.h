// From a plan to machine code, through LLVM.
#pragma once

#include "jit/compiled_kernel.h"

namespace softwarp::jit {

struct MachineCode {
  std::shared_ptr<void> owner;
  Entry entry = nullptr;
};

// Safe to call from many threads.
MachineCode compile(const Plan& plan, Simd simd, isa::Decoder& decoder, Tables& tables);

}  // namespace softwarp::jit
