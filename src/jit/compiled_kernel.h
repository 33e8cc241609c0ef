// A kernel compiled to host SIMD code.
#pragma once

#include <memory>

#include "isa/operation.h"
#include "jit/plan.h"

namespace softwarp::jit {

// A memory access that the code makes itself.
struct Site {
  const flow::Instruction* instruction = nullptr;
  flow::Shape address;
};

// What the generated code refers to by index.
struct Tables {
  std::vector<isa::Operation> operations;  // those left to their handlers
  std::vector<Site> sites{1};              // by isa::Access::compiled_site
};

// Runs a warp from one stop to the next, and returns that one's index.
using Entry = u32 (*)(isa::Warp* warp, std::byte* state, const isa::Operation* operations,
                      u32 stop);

class CompiledKernel {
 public:
  // With `block`, the code is for blocks of that size only. Throws flow::LimitExceeded.
  CompiledKernel(const flow::Program& program, std::optional<Dim3> block, Simd simd);

  const Plan& plan() const { return plan_; }

  // `state` has Plan::state_bytes, aligned as registers are.
  u32 run(isa::Warp& warp, std::byte* state, u32 stop) const {
    return entry_(&warp, state, tables_.operations.data(), stop);
  }

  // Completes the record of an access that the code made itself.
  void explain(isa::Access& access, const isa::Warp& warp) const;

 private:
  Plan plan_;
  isa::Decoder decoder_;
  Tables tables_;
  std::shared_ptr<void> machine_code_;
  Entry entry_ = nullptr;
};

}  // namespace softwarp::jit
