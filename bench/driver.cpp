#include "driver.h"

#include <stdexcept>

namespace bench {

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* name = "an unknown CUDA error";
  cuGetErrorName(result, &name);
  throw std::runtime_error(name);
}

void start_driver() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
}

}  // namespace bench
