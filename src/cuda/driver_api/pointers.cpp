// What an address points to.
#include <cstring>

#include "cuda/call.h"

using namespace softwarp;
using namespace softwarp::cuda;
using device::Allocation;
using device::MemoryKind;

namespace {

// An attribute's value, and the size of its type.
struct Answer {
  u64 value = 0;
  size_t bytes = sizeof value;

  void store(void* data) const {
    require(data != nullptr);
    std::memcpy(data, &value, bytes);
  }
};

Answer word(u32 value) { return {value, sizeof value}; }

CUcontext owner_of(const Allocation& allocation) {
  const auto owner = Driver::get().contexts.find_by_id(allocation.purpose.owner);
  if (owner != nullptr) return owner->handle;
  CUcontext current = nullptr;  // for a module's variable
  cuCtxGetCurrent(&current);
  return current;
}

Answer answer(CUpointer_attribute attribute, const Allocation& allocation, CUdeviceptr address) {
  const MemoryKind kind = allocation.purpose.kind;
  const bool is_host = kind == MemoryKind::Pinned || kind == MemoryKind::Registered;
  const bool is_read_only = kind == MemoryKind::Registered &&
                            (allocation.purpose.flags & CU_MEMHOSTREGISTER_READ_ONLY) != 0;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
      return {reinterpret_cast<u64>(owner_of(allocation))};
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      return word(is_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      return {address};
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
      return {kind == MemoryKind::Device ? 0 : address};
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
      return {allocation.id};
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
      return {allocation.address};
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
      return {allocation.size};
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
      return word(is_read_only ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READ
                               : CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
      return word(kind == MemoryKind::Managed ? 1 : 0);
    case CU_POINTER_ATTRIBUTE_MAPPED:
      return word(1);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE:
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      return word(0);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
      return {};
    case CU_POINTER_ATTRIBUTE_P2P_TOKENS:
      unsupported("CU_POINTER_ATTRIBUTE_P2P_TOKENS");
    default:
      fail(CUDA_ERROR_INVALID_VALUE);
  }
}

}  // namespace

CUresult cuMemGetAddressRange_v2(CUdeviceptr* base, size_t* size, CUdeviceptr address) {
  return call([&](Driver& driver, Context&) {
    const std::optional<Allocation> allocation = driver.memory().find(address);
    require(allocation.has_value(), CUDA_ERROR_NOT_FOUND);
    set_if_wanted(base, allocation->address);
    set_if_wanted(size, allocation->size);
  });
}

CUresult cuPointerGetAttribute(void* data, CUpointer_attribute attribute, CUdeviceptr address) {
  return call([&](Driver& driver) {
    // Libraries ask this of every buffer that they are given, so "no" is not worth an exception.
    const std::optional<Allocation> allocation = driver.memory().find(address);
    if (!allocation) return CUDA_ERROR_INVALID_VALUE;
    const Answer result = answer(attribute, *allocation, address);
    require(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || result.value != 0);
    result.store(data);
    return CUDA_SUCCESS;
  });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** data,
                                CUdeviceptr address) {
  return call([&](Driver& driver) {
    require(attributes != nullptr && data != nullptr);
    const std::optional<Allocation> allocation = driver.memory().find(address);
    for (unsigned i = 0; i < count; ++i) {
      Answer result = answer(attributes[i], allocation.value_or(Allocation{}), address);
      if (!allocation) result.value = 0;
      result.store(data[i]);
    }
  });
}
