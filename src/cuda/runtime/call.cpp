#include "cuda/runtime/call.h"

#include <mutex>
#include <utility>

#include "cuda/runtime/registry.h"
#include "cuda/thread_state.h"

namespace softwarp::cuda::runtime {
namespace {

std::mutex primary_mutex;
CUcontext retained_primary = nullptr;

}  // namespace

cudaError_t record(CUresult status) {
  if (status != CUDA_SUCCESS && status != CUDA_ERROR_NOT_READY) thread_state().last_error = status;
  return static_cast<cudaError_t>(status);
}

CUcontext activate_primary_context() {
  Contexts& contexts = Driver::get().contexts;
  const std::lock_guard lock(primary_mutex);
  if (retained_primary == nullptr || !contexts.primary_state().active) {
    retained_primary = contexts.retain_primary();
    registry().restore_managed_variables(*find_context(retained_primary));
  }
  return retained_primary;
}

void reset_primary_context() {
  Contexts& contexts = Driver::get().contexts;
  const std::lock_guard lock(primary_mutex);
  contexts.reset_primary();
  if (std::exchange(retained_primary, nullptr) != nullptr) contexts.release_primary();
}

void enter_context() {
  Driver::initialise();
  std::vector<CUcontext>& stack = thread_state().context_stack;
  if (stack.empty()) {
    stack.push_back(activate_primary_context());
  } else if (Driver::get().contexts.is_primary(stack.back())) {
    activate_primary_context();
  }
  current_context()->check();
}

}  // namespace softwarp::cuda::runtime
