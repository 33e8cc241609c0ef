// The names and descriptions of status codes.
#include <algorithm>
#include <iterator>

#include "cuda/api.h"

namespace {

struct Description {
  CUresult status;
  const char* name;
  const char* text;
};

constexpr Description kDescriptions[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
#define ERROR(name, text) {CUDA_ERROR_##name, "CUDA_ERROR_" #name, text},
#include "cuda/driver_api/errors.def"
#undef ERROR
};

CUresult describe(CUresult status, const char* Description::* field, const char** result) {
  if (result == nullptr) return CUDA_ERROR_INVALID_VALUE;
  const Description* found = std::ranges::find(kDescriptions, status, &Description::status);
  *result = found != std::end(kDescriptions) ? found->*field : nullptr;
  return *result != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

CUresult cuGetErrorName(CUresult status, const char** name) {
  return describe(status, &Description::name, name);
}

CUresult cuGetErrorString(CUresult status, const char** text) {
  return describe(status, &Description::text, text);
}
