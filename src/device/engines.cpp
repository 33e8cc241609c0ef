#include "device/engines.h"

#include "flow/limits.h"

namespace softwarp::device {
namespace {

// Block sizes beyond this many share code that assumes none.
constexpr size_t kMostVariants = 8;

// What LLVM takes, fitted to typical kernels.
constexpr double kCompileBaseNanoseconds = 10e6;
constexpr double kCompileNanosecondsPerInstruction = 0.5e6;

}  // namespace

Engines::Engines(const flow::Program& program, const Options& options, KernelStatistics& statistics)
    : program_(program),
      options_(options),
      statistics_(statistics),
      compile_estimate_(kCompileBaseNanoseconds +
                        kCompileNanosecondsPerInstruction *
                            static_cast<double>(program.instruction_count())) {}

const interp::Code& Engines::interpreted() {
  std::call_once(decoded_,
                 [&] { interpreted_ = std::make_unique<interp::Code>(program_, options_.simd); });
  return *interpreted_;
}

Engines::Variant& Engines::variant_for(Dim3 block) {
  const std::lock_guard lock(mutex_);
  for (Variant& variant : variants_) {
    if (!variant.block_ || variant.block_ == block) return variant;
  }
  Variant& variant = variants_.emplace_back();
  if (variants_.size() <= kMostVariants) variant.block_ = block;
  return variant;
}

const jit::CompiledKernel* Engines::choose(Variant& variant) {
  if (options_.engine == Engine::Jit) compile(variant);
  return variant.ready_.load(std::memory_order_acquire);
}

void Engines::account(Variant& variant, u64 spent_nanoseconds, double remaining_nanoseconds) {
  if (options_.engine != Engine::Auto) return;
  const u64 spent = variant.interpreted_nanoseconds_ += spent_nanoseconds;
  const double elapsed = (static_cast<double>(spent) + remaining_nanoseconds) / options_.threads;
  if (elapsed > compile_estimate_ && !variant.is_claimed_.exchange(true)) compile(variant);
}

void Engines::compile(Variant& variant) {
  std::call_once(variant.compiled_, [&] {
    const u64 start = now_nanoseconds();
    try {
      variant.code_ =
          std::make_unique<jit::CompiledKernel>(program_, variant.block_, options_.simd);
    } catch (const flow::LimitExceeded&) {
      return;  // the interpreter runs it, as the statistics show
    }
    variant.ready_.store(variant.code_.get(), std::memory_order_release);
    statistics_.compile_nanoseconds += now_nanoseconds() - start;
  });
}

}  // namespace softwarp::device
