// The thread's last error, and the names and descriptions of errors.
#include <utility>

#include "cuda/runtime/call.h"
#include "cuda/runtime/entry_points.h"
#include "cuda/thread_state.h"

using namespace softwarp::cuda;

namespace {

constexpr const char* kUnknownError = "unrecognized error code";  // as the manual has it

// Those that softwarp returns and the driver does not have, or means otherwise.
const char* own_description(cudaError_t error) {
  switch (error) {
    case cudaErrorInitializationError:
      return "CUDA cannot be started in this process";
    case cudaErrorInvalidConfiguration:
      return "the launch's grid or block is not valid";
    case cudaErrorInvalidPitchValue:
      return "a pitch is not valid";
    case cudaErrorInvalidSymbol:
      return "the address is not that of a device variable";
    case cudaErrorInvalidChannelDescriptor:
      return "the channel description is that of no format";
    case cudaErrorInvalidFilterSetting:
      return "only a texture that is read as floats can be filtered linearly";
    case cudaErrorInvalidMemcpyDirection:
      return "the direction of the copy is not valid";
    case cudaErrorMissingConfiguration:
      return "the launch has no configuration";
    case cudaErrorInvalidDeviceFunction:
      return "the address is not that of a kernel";
    default:
      return nullptr;
  }
}

}  // namespace

int runtime::refuse(const char* symbol) {
  return without_device([&] { unsupported(symbol); });
}

cudaError_t cudaGetLastError() {
  return static_cast<cudaError_t>(std::exchange(thread_state().last_error, CUDA_SUCCESS));
}

cudaError_t cudaPeekAtLastError() { return static_cast<cudaError_t>(thread_state().last_error); }

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
#define ERROR(name) \
  case name:        \
    return #name;
    ERROR(cudaSuccess)
#include "runtime_errors.def"
#undef ERROR
  }
  return kUnknownError;
}

const char* cudaGetErrorString(cudaError_t error) {
  const char* name = cudaGetErrorName(error);
  const char* text = own_description(error);
  if (text == nullptr && name != kUnknownError) {
    cuGetErrorString(static_cast<CUresult>(error), &text);
  }
  return text != nullptr ? text : name;
}
