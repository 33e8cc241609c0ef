#include "cuda/attributes.h"

#include "cuda/status.h"
#include "cuda/texture_limits.h"
#include "device/limits.h"
#include "device/memory.h"
#include "device/occupancy.h"

namespace softwarp::cuda {
namespace {

struct Attribute {
  CUdevice_attribute name;
  i64 value;
};

// What is neither listed nor a limit of textures is 0: the feature is absent, and so are its
// limits.
constexpr Attribute kAttributes[] = {
    {CU_DEVICE_ATTRIBUTE_WARP_SIZE, kWarpSize},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, device::kMaxThreadsPerBlock},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, device::kMaxBlock.x},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y, device::kMaxBlock.y},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, device::kMaxBlock.z},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, device::kMaxGrid.x},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y, device::kMaxGrid.y},
    {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, device::kMaxGrid.z},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, device::kDefaultSharedPerBlock},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, device::kMaxSharedPerBlock},
    {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, device::kSharedPerMultiprocessor},
    {CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY, device::kMaxConstantBytes},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK, device::kRegistersPerMultiprocessor},
    {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, device::kRegistersPerMultiprocessor},
    {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device::kMaxResidentThreads},
    {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, device::kMaxResidentBlocks},
    {CU_DEVICE_ATTRIBUTE_MAX_PITCH, kMaxPitch},
    {CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH, kMaxLinearTextureWidth},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT, kTextureAlignment},
    {CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT, kTexturePitchAlignment},
    {CU_DEVICE_ATTRIBUTE_SURFACE_ALIGNMENT, device::Memory::kAlignment},

    {CU_DEVICE_ATTRIBUTE_GPU_OVERLAP, 1},
    {CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT, 2},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS, 1},
    {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 1},
    {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, 1},
    {CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
    {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
    {CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST, 1},
    {CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED, 1},
    {CU_DEVICE_ATTRIBUTE_MEM_SYNC_DOMAIN_COUNT, 1},
    {CU_DEVICE_ATTRIBUTE_NUMA_ID, -1},
    {CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, -1},

    // Nominal figures, since programs divide by them. Rates are in kilohertz.
    {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'000'000},
    {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1'600'000},
    {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 128},
    {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 4 << 20},
    {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 2},
};

}  // namespace

int device_attribute(const device::Options& options, CUdevice_attribute attribute) {
  require(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
  if (attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) return options.threads;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) return options.architecture / 10;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) return options.architecture % 10;
  for (const auto& [name, value] : kAttributes) {
    if (name == attribute) return static_cast<int>(value);
  }
  return static_cast<int>(texture_limit(attribute));
}

}  // namespace softwarp::cuda
