// cudaDeviceProp, whose layout differs between CUDA 12 and 13.
#pragma once

#include <initializer_list>

#include "cuda/runtime/api.h"

namespace softwarp::cuda::runtime {

struct Cuda12Properties {
  char name[256];
  cudaUUID_t uuid;
  char luid[8];
  unsigned luidDeviceNodeMask;
  size_t totalGlobalMem;
#define PROPERTY(type, field, ...) type field[std::initializer_list<int>{__VA_ARGS__}.size()];
#define CUDA12_PROPERTY PROPERTY
#define CUDA13_PROPERTY(...)
#include "cuda/runtime/properties.def"
  int reserved[63];
};
static_assert(sizeof(Cuda12Properties) == 1032);

void describe_device(cudaDeviceProp& properties, int device);
void describe_device(Cuda12Properties& properties, int device);

}  // namespace softwarp::cuda::runtime
