// A kernel's code for both engines, and the choice between them. Safe to use from many threads.
#pragma once

#include <deque>

#include "device/options.h"
#include "device/statistics.h"
#include "interp/code.h"
#include "jit/compiled_kernel.h"

namespace softwarp::device {

class Engines {
 public:
  // The compiled code for one size of block, or for all sizes.
  class Variant {
    friend Engines;
    std::optional<Dim3> block_;
    std::once_flag compiled_;
    std::unique_ptr<jit::CompiledKernel> code_;
    std::atomic<const jit::CompiledKernel*> ready_ = nullptr;
    std::atomic<bool> is_claimed_ = false;
    std::atomic<u64> interpreted_nanoseconds_ = 0;
  };

  Engines(const flow::Program& program, const Options& options, KernelStatistics& statistics);

  KernelStatistics& statistics() { return statistics_; }
  const interp::Code& interpreted();
  Variant& variant_for(Dim3 block);

  // The code to run the next blocks with, or null for the interpreter. It may compile first.
  const jit::CompiledKernel* choose(Variant& variant);

  // Reports a worker's time in the interpreter, and its estimate for the rest of the launch. If
  // compiling now pays, this worker does it while the others go on.
  void account(Variant& variant, u64 spent_nanoseconds, double remaining_nanoseconds);

 private:
  void compile(Variant& variant);

  const flow::Program& program_;
  const Options& options_;
  KernelStatistics& statistics_;
  double compile_estimate_;  // in nanoseconds
  std::once_flag decoded_;
  std::unique_ptr<interp::Code> interpreted_;
  std::mutex mutex_;
  std::deque<Variant> variants_;
};

}  // namespace softwarp::device
