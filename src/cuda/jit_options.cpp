#include "cuda/jit_options.h"

#include <algorithm>
#include <cstring>

#include "cuda/status.h"

namespace softwarp::cuda {
namespace {

// A number is held in the pointer itself, and its upper half may be anything.
unsigned to_number(const void* value) { return reinterpret_cast<std::uintptr_t>(value); }

}  // namespace

JitOptions::JitOptions(unsigned count, const CUjit_option* options, void** values)
    : values_(values) {
  require(count == 0 || (options != nullptr && values != nullptr));
  options_ = {options, count};
  for (const unsigned option : options_) require(option < CU_JIT_NUM_OPTIONS);
  void** symbols = find(CU_JIT_GLOBAL_SYMBOL_COUNT);
  if (symbols != nullptr && to_number(*symbols) != 0) unsupported("CU_JIT_GLOBAL_SYMBOL_NAMES");
}

void JitOptions::finish(std::string_view errors) const {
  write_log(CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, "");
  write_log(CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, errors);
  if (void** wall_time = find(CU_JIT_WALL_TIME)) {
    const float milliseconds =
        std::chrono::duration<float, std::milli>(std::chrono::steady_clock::now() - start_).count();
    std::memcpy(static_cast<void*>(wall_time), &milliseconds, sizeof milliseconds);
  }
}

void** JitOptions::find(CUjit_option option) const {
  const auto found = std::ranges::find(options_, option);
  return found != options_.end() ? &values_[found - options_.begin()] : nullptr;
}

void JitOptions::write_log(CUjit_option buffer_option, CUjit_option size_option,
                           std::string_view text) const {
  void** buffer = find(buffer_option);
  void** size = find(size_option);
  if (buffer == nullptr || size == nullptr || *buffer == nullptr || to_number(*size) == 0) return;
  char* log = static_cast<char*>(*buffer);
  const size_t length = text.copy(log, to_number(*size) - 1);
  log[length] = '\0';
  *size = reinterpret_cast<void*>(length);
}

}  // namespace softwarp::cuda
