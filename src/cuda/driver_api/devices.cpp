// Initialisation, versions, and what the one device is.
#include <algorithm>
#include <string_view>

#include "cuda/attributes.h"
#include "cuda/call.h"
#include "device/limits.h"

using namespace softwarp;
using namespace softwarp::cuda;

namespace {

constexpr std::string_view kName = "softwarp CPU device";
constexpr std::string_view kUuid = "softwarp-device0";
constexpr std::string_view kPciBusId = "0000:00:00.0";

// Cuts the text short if need be.
void copy_text(char* buffer, int capacity, std::string_view text) {
  require(buffer != nullptr && capacity > 0);
  buffer[text.copy(buffer, capacity - 1)] = '\0';
}

// For a call that is about a device.
template <class Body>
CUresult call_on(CUdevice device, Body body) {
  return call([&](Driver& driver) {
    require_device(device);
    body(driver);
  });
}

}  // namespace

CUresult cuInit(unsigned flags) {
  return call([&] {
    require_flags(flags, 0);
    Driver::initialise();
  });
}

CUresult cuDriverGetVersion(int* version) {
  return call([&] { required(version) = CUDA_VERSION; });
}

CUresult cuDeviceGetCount(int* count) {
  return call([&](Driver&) { required(count) = 1; });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return call_on(ordinal, [&](Driver&) { required(device) = ordinal; });
}

CUresult cuDeviceGetName(char* name, int capacity, CUdevice device) {
  return call_on(device, [&](Driver&) { copy_text(name, capacity, kName); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  static_assert(kUuid.size() == sizeof uuid->bytes);
  return call_on(device, [&](Driver&) { std::ranges::copy(kUuid, required(uuid).bytes); });
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice device) {
  return call_on(device, [&](Driver& driver) { required(bytes) = driver.memory().total_bytes(); });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return call_on(device, [&](Driver& driver) {
    required(value) = device_attribute(driver.options(), attribute);
  });
}

CUresult cuDeviceComputeCapability(int* major, int* minor, CUdevice device) {
  const CUresult status =
      cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  if (status != CUDA_SUCCESS) return status;
  return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult cuDeviceGetProperties(CUdevprop* properties, CUdevice device) {
  return call_on(device, [&](Driver& driver) {
    const auto get = [&](CUdevice_attribute name) {
      return device_attribute(driver.options(), name);
    };
    required(properties) = {
        .maxThreadsPerBlock = device::kMaxThreadsPerBlock,
        .maxThreadsDim = {device::kMaxBlock.x, device::kMaxBlock.y, device::kMaxBlock.z},
        .maxGridSize = {device::kMaxGrid.x, device::kMaxGrid.y, device::kMaxGrid.z},
        .sharedMemPerBlock = device::kDefaultSharedPerBlock,
        .totalConstantMemory = device::kMaxConstantBytes,
        .SIMDWidth = kWarpSize,
        .memPitch = kMaxPitch,
        .regsPerBlock = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
        .clockRate = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
        .textureAlign = get(CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT),
    };
  });
}

CUresult cuDeviceGetPCIBusId(char* bus_id, int capacity, CUdevice device) {
  return call_on(device, [&](Driver&) { copy_text(bus_id, capacity, kPciBusId); });
}

CUresult cuDeviceGetByPCIBusId(CUdevice* device, const char* bus_id) {
  return call([&](Driver&) {
    require(bus_id != nullptr);
    // [domain:]bus:device[.function], in hexadecimal.
    const std::string_view text = bus_id;
    require(text.find(':') != text.npos &&
            text.find_first_not_of("0123456789abcdefABCDEF:.") == text.npos);
    require(text.find_first_not_of("0:.") == text.npos, CUDA_ERROR_INVALID_DEVICE);
    required(device) = 0;
  });
}

CUresult cuDeviceCanAccessPeer(int* can_access, CUdevice device, CUdevice peer) {
  return call_on(device, [&](Driver&) {
    require_device(peer);
    required(can_access) = 0;  // a device is not its own peer
  });
}
