// Copies of linear memory, and of boxes in that or in arrays.
#include "cuda/arrays.h"
#include "cuda/attributes.h"
#include "cuda/call.h"
#include "cuda/transfers.h"

using namespace softwarp;
using namespace softwarp::cuda;
using device::checked_offset;
using device::Extent;
using device::Region;
using enum softwarp::cuda::Timing;

namespace {

Region on_device(CUdeviceptr address) { return {.address = address}; }

Region anywhere(CUdeviceptr address) { return {.address = address, .may_be_pageable = true}; }

Region on_host(const void* pointer) { return anywhere(reinterpret_cast<CUdeviceptr>(pointer)); }

CUresult copy_bytes(const Region& destination, const Region& source, size_t bytes, Timing timing,
                    CUstream stream = nullptr) {
  return call([&](Driver&) { copy(*find_stream(stream), timing, destination, source, {bytes}); });
}

// One side of a CUDA_MEMCPY2D or CUDA_MEMCPY3D.
struct Side {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  size_t x, y, pitch;
  size_t z = 0, height = 0;

  Region base() const {
    if (type == CU_MEMORYTYPE_HOST) return on_host(host);
    require(type == CU_MEMORYTYPE_DEVICE || type == CU_MEMORYTYPE_UNIFIED);
    return type == CU_MEMORYTYPE_DEVICE ? on_device(device) : anywhere(device);
  }

  // A pitch or height that nothing is multiplied by need not be given.
  Region region(const Extent& extent) const {
    if (type == CU_MEMORYTYPE_ARRAY) return find<Array>(array)->box_at(x, y, z, extent);
    const bool has_slices = extent.depth > 1 || z != 0;
    if (has_slices) require(height >= checked_offset(1, y, extent.height));
    if (has_slices || extent.height > 1 || y != 0) {
      require(pitch <= kMaxPitch && pitch >= checked_offset(1, x, extent.width));
    }
    Region result = base();
    result.pitch = pitch;
    result.slice_pitch = has_slices ? checked_offset(height, pitch) : 0;
    const u64 offset = checked_offset(z, result.slice_pitch, checked_offset(y, pitch, x));
    result.address = checked_offset(1, result.address, offset);
    return result;
  }
};

CUresult copy_2d(const CUDA_MEMCPY2D* description, Timing timing, CUstream stream = nullptr) {
  return call([&](Driver&) {
    const CUDA_MEMCPY2D& c = required(description);
    copy_box(*find_stream(stream), timing,
             {.srcXInBytes = c.srcXInBytes,
              .srcY = c.srcY,
              .srcMemoryType = c.srcMemoryType,
              .srcHost = c.srcHost,
              .srcDevice = c.srcDevice,
              .srcArray = c.srcArray,
              .srcPitch = c.srcPitch,
              .dstXInBytes = c.dstXInBytes,
              .dstY = c.dstY,
              .dstMemoryType = c.dstMemoryType,
              .dstHost = c.dstHost,
              .dstDevice = c.dstDevice,
              .dstArray = c.dstArray,
              .dstPitch = c.dstPitch,
              .WidthInBytes = c.WidthInBytes,
              .Height = c.Height,
              .Depth = 1});
  });
}

CUresult copy_3d(const CUDA_MEMCPY3D* description, Timing timing, CUstream stream = nullptr) {
  return call([&](Driver&) { copy_box(*find_stream(stream), timing, required(description)); });
}

}  // namespace

BoxCopy cuda::describe_copy(const CUDA_MEMCPY3D& description) {
  const CUDA_MEMCPY3D& c = description;
  require(c.srcLOD == 0 && c.dstLOD == 0);
  const Extent extent{c.WidthInBytes, c.Height, c.Depth};
  if (extent.empty()) return {};
  const Side destination{c.dstMemoryType, c.dstHost,  c.dstDevice, c.dstArray, c.dstXInBytes,
                         c.dstY,          c.dstPitch, c.dstZ,      c.dstHeight};
  const Side source{c.srcMemoryType, c.srcHost,  c.srcDevice, c.srcArray, c.srcXInBytes,
                    c.srcY,          c.srcPitch, c.srcZ,      c.srcHeight};
  return {destination.region(extent), source.region(extent), extent};
}

CUresult cuMemcpy(CUdeviceptr destination, CUdeviceptr source, size_t bytes) {
  return copy_bytes(anywhere(destination), anywhere(source), bytes, Synchronous);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr destination, const void* source, size_t bytes) {
  return copy_bytes(on_device(destination), on_host(source), bytes, Synchronous);
}

CUresult cuMemcpyDtoH_v2(void* destination, CUdeviceptr source, size_t bytes) {
  return copy_bytes(on_host(destination), on_device(source), bytes, Synchronous);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr destination, CUdeviceptr source, size_t bytes) {
  return copy_bytes(on_device(destination), on_device(source), bytes, Synchronous);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* description) {
  return copy_2d(description, Synchronous);
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* description) {
  return copy_2d(description, Synchronous);
}

CUresult cuMemcpy3D_v2(const CUDA_MEMCPY3D* description) {
  return copy_3d(description, Synchronous);
}

CUresult cuMemcpyAsync(CUdeviceptr destination, CUdeviceptr source, size_t bytes, CUstream stream) {
  return copy_bytes(anywhere(destination), anywhere(source), bytes, Asynchronous, stream);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr destination, const void* source, size_t bytes,
                              CUstream stream) {
  return copy_bytes(on_device(destination), on_host(source), bytes, Asynchronous, stream);
}

CUresult cuMemcpyDtoHAsync_v2(void* destination, CUdeviceptr source, size_t bytes,
                              CUstream stream) {
  return copy_bytes(on_host(destination), on_device(source), bytes, Asynchronous, stream);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr destination, CUdeviceptr source, size_t bytes,
                              CUstream stream) {
  return copy_bytes(on_device(destination), on_device(source), bytes, Asynchronous, stream);
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* description, CUstream stream) {
  return copy_2d(description, Asynchronous, stream);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* description, CUstream stream) {
  return copy_3d(description, Asynchronous, stream);
}
