// Copies and fills of linear memory and of variables, and copies of boxes.
#include "cuda/attributes.h"
#include "cuda/graph/capture.h"
#include "cuda/runtime/arrays.h"
#include "cuda/runtime/call.h"
#include "cuda/runtime/node_parameters.h"
#include "cuda/runtime/registry.h"
#include "cuda/transfers.h"

using namespace softwarp;
using namespace softwarp::cuda;
using namespace softwarp::cuda::runtime;
using device::checked_offset;
using device::Extent;
using device::Region;
using enum softwarp::cuda::Timing;

namespace {

// The stream that a call works in, and whether its name ends in "Async".
struct Order {
  Timing timing = Synchronous;
  cudaStream_t stream = nullptr;
};

// Which sides of a copy may be in pageable memory.
struct Direction {
  explicit Direction(cudaMemcpyKind kind)
      : from_host(kind != cudaMemcpyDeviceToHost && kind != cudaMemcpyDeviceToDevice),
        to_host(kind != cudaMemcpyHostToDevice && kind != cudaMemcpyDeviceToDevice) {
    require(static_cast<unsigned>(kind) <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  }

  bool from_host;
  bool to_host;
};

void copy_regions(Region destination, Region source, const Extent& extent, cudaMemcpyKind kind,
                  Order order) {
  const Direction direction(kind);
  destination.may_be_pageable = direction.to_host;
  source.may_be_pageable = direction.from_host;
  copy(*find_stream(order.stream), order.timing, destination, source, extent);
}

cudaError_t copy_bytes(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind,
                       Order order = {}) {
  return with_context(
      [&] { copy_regions({address_of(destination)}, {address_of(source)}, {bytes}, kind, order); });
}

Region rows_at(const void* pointer, size_t pitch, size_t width) {
  require(width <= pitch && pitch <= kMaxPitch, cudaErrorInvalidPitchValue);
  return {address_of(pointer), pitch};
}

cudaError_t copy_2d(void* destination, size_t destination_pitch, const void* source,
                    size_t source_pitch, const Extent& extent, cudaMemcpyKind kind,
                    Order order = {}) {
  return with_context([&] {
    copy_regions(rows_at(destination, destination_pitch, extent.width),
                 rows_at(source, source_pitch, extent.width), extent, kind, order);
  });
}

// A pitch or height that nothing is multiplied by need not be given.
Region box_in(const cudaPitchedPtr& memory, const cudaPos& corner, const Extent& extent) {
  if (extent.empty()) return {};
  const bool has_slices = extent.depth > 1 || corner.z != 0;
  if (has_slices) require(memory.ysize >= checked_offset(1, corner.y, extent.height));
  Region region{address_of(memory.ptr)};
  if (has_slices || extent.height > 1 || corner.y != 0) {
    region = rows_at(memory.ptr, memory.pitch, checked_offset(1, corner.x, extent.width));
  }
  if (has_slices) region.slice_pitch = checked_offset(memory.ysize, memory.pitch);
  const u64 in_slice = checked_offset(corner.y, region.pitch, corner.x);
  region.address =
      checked_offset(1, region.address, checked_offset(corner.z, region.slice_pitch, in_slice));
  return region;
}

cudaError_t copy_3d(const cudaMemcpy3DParms* description, Order order = {}) {
  return with_context([&] {
    const cudaMemcpy3DParms& c = required(description);
    const bool has_array = c.dstArray != nullptr || c.srcArray != nullptr;
    if (has_array && order.timing == Asynchronous && is_capturing(*find_stream(order.stream))) {
      const CUDA_MEMCPY3D with_arrays = to_driver(c);  // which the graph's node must know
      return check(cuMemcpy3DAsync_v2(&with_arrays, order.stream));
    }
    const u64 element = element_bytes(to_driver(c.dstArray), to_driver(c.srcArray));
    const Extent extent{checked_offset(c.extent.width, element), c.extent.height, c.extent.depth};
    const auto side = [&](cudaArray_t array, const cudaPitchedPtr& memory, const cudaPos& corner) {
      if (array == nullptr) return box_in(memory, corner, extent);
      require(memory.ptr == nullptr);
      return find_array(array)->box_at(checked_offset(corner.x, element), corner.y, corner.z,
                                       extent);
    };
    copy_regions(side(c.dstArray, c.dstPtr, c.dstPos), side(c.srcArray, c.srcPtr, c.srcPos), extent,
                 c.kind, order);
  });
}

Region part_of(const void* symbol, size_t offset, size_t bytes) {
  const device::Allocation variable = registry().variable(symbol);
  require(offset <= variable.size && bytes <= variable.size - offset);
  return {variable.address + offset};
}

cudaError_t copy_to_symbol(const void* symbol, const void* source, size_t bytes, size_t offset,
                           cudaMemcpyKind kind, Order order = {}) {
  return with_context([&] {
    require(kind == cudaMemcpyDefault || !Direction(kind).to_host, cudaErrorInvalidMemcpyDirection);
    copy_regions(part_of(symbol, offset, bytes), {address_of(source)}, {bytes}, kind, order);
  });
}

cudaError_t copy_from_symbol(void* destination, const void* symbol, size_t bytes, size_t offset,
                             cudaMemcpyKind kind, Order order = {}) {
  return with_context([&] {
    require(kind == cudaMemcpyDefault || !Direction(kind).from_host,
            cudaErrorInvalidMemcpyDirection);
    copy_regions({address_of(destination)}, part_of(symbol, offset, bytes), {bytes}, kind, order);
  });
}

cudaError_t copy_between(void* destination, int destination_device, const void* source,
                         int source_device, size_t bytes, Order order = {}) {
  if (destination_device != 0 || source_device != 0) return record(CUDA_ERROR_INVALID_DEVICE);
  return copy_bytes(destination, source, bytes, cudaMemcpyDeviceToDevice, order);
}

cudaError_t fill_box(const cudaPitchedPtr& memory, int value, const Extent& extent,
                     Order order = {}) {
  return with_context([&] {
    require(extent.empty() || (extent.height == 1 && extent.depth == 1) ||
            extent.width <= memory.pitch);
    fill(*find_stream(order.stream), order.timing, box_in(memory, {}, extent),
         {static_cast<u8>(value), 1}, extent);
  });
}

}  // namespace

cudaError_t cudaMemcpy(void* destination, const void* source, size_t bytes, cudaMemcpyKind kind) {
  return copy_bytes(destination, source, bytes, kind);
}

cudaError_t cudaMemcpyAsync(void* destination, const void* source, size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_bytes(destination, source, bytes, kind, {Asynchronous, stream});
}

cudaError_t cudaMemcpy2D(void* destination, size_t destination_pitch, const void* source,
                         size_t source_pitch, size_t width, size_t height, cudaMemcpyKind kind) {
  return copy_2d(destination, destination_pitch, source, source_pitch, {width, height}, kind);
}

cudaError_t cudaMemcpy2DAsync(void* destination, size_t destination_pitch, const void* source,
                              size_t source_pitch, size_t width, size_t height, cudaMemcpyKind kind,
                              cudaStream_t stream) {
  return copy_2d(destination, destination_pitch, source, source_pitch, {width, height}, kind,
                 {Asynchronous, stream});
}

cudaError_t cudaMemcpy3D(const cudaMemcpy3DParms* description) { return copy_3d(description); }

cudaError_t cudaMemcpy3DAsync(const cudaMemcpy3DParms* description, cudaStream_t stream) {
  return copy_3d(description, {Asynchronous, stream});
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* source, size_t bytes, size_t offset,
                               cudaMemcpyKind kind) {
  return copy_to_symbol(symbol, source, bytes, offset, kind);
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* source, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_to_symbol(symbol, source, bytes, offset, kind, {Asynchronous, stream});
}

cudaError_t cudaMemcpyFromSymbol(void* destination, const void* symbol, size_t bytes, size_t offset,
                                 cudaMemcpyKind kind) {
  return copy_from_symbol(destination, symbol, bytes, offset, kind);
}

cudaError_t cudaMemcpyFromSymbolAsync(void* destination, const void* symbol, size_t bytes,
                                      size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_from_symbol(destination, symbol, bytes, offset, kind, {Asynchronous, stream});
}

cudaError_t cudaMemcpyPeer(void* destination, int destination_device, const void* source,
                           int source_device, size_t bytes) {
  return copy_between(destination, destination_device, source, source_device, bytes);
}

cudaError_t cudaMemcpyPeerAsync(void* destination, int destination_device, const void* source,
                                int source_device, size_t bytes, cudaStream_t stream) {
  return copy_between(destination, destination_device, source, source_device, bytes,
                      {Asynchronous, stream});
}

cudaError_t cudaMemset(void* pointer, int value, size_t bytes) {
  return fill_box({pointer}, value, {bytes});
}

cudaError_t cudaMemsetAsync(void* pointer, int value, size_t bytes, cudaStream_t stream) {
  return fill_box({pointer}, value, {bytes}, {Asynchronous, stream});
}

cudaError_t cudaMemset2D(void* pointer, size_t pitch, int value, size_t width, size_t height) {
  return fill_box({pointer, pitch}, value, {width, height});
}

cudaError_t cudaMemset2DAsync(void* pointer, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill_box({pointer, pitch}, value, {width, height}, {Asynchronous, stream});
}

cudaError_t cudaMemset3D(cudaPitchedPtr memory, int value, cudaExtent extent) {
  return fill_box(memory, value, {extent.width, extent.height, extent.depth});
}

cudaError_t cudaMemset3DAsync(cudaPitchedPtr memory, int value, cudaExtent extent,
                              cudaStream_t stream) {
  return fill_box(memory, value, {extent.width, extent.height, extent.depth},
                  {Asynchronous, stream});
}

// Only arithmetic, and it has no status to refuse with.
cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                            cudaChannelFormatKind kind) {
  return {x, y, z, w, kind};
}
