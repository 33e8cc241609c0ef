// A kernel compiled to host SIMD code.
#pragma once

#include <memory>

#include "jit/backend.h"

namespace softwarp::jit {

class CompiledKernel {
 public:
  // `object` was compiled from an equal plan, for this level.
  CompiledKernel(Plan plan, Object object, Simd simd);

  const Plan& plan() const { return plan_; }
  std::span<const std::byte> machine_code() const { return code_.bytes; }

  u32 streams() const { return streams_; }

  bool run(Round& round) const {
    round.operations = operations_.data();
    return code_.entry(&round);
  }

  // Completes the record of an access that the code made itself, and that faulted.
  using Probe = bool (*)(const flow::Instruction& instruction, u64 address);
  void explain(isa::Access& access, const Round& round, Probe can_access) const;

 private:
  Plan plan_;
  isa::Decoder decoder_;
  std::vector<isa::Operation> operations_;
  std::vector<Site> sites_;
  u32 streams_;
  LoadedCode code_;
};

}  // namespace softwarp::jit
