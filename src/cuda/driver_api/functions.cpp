// What a kernel needs, and how many of its blocks fit on the device.
#include <algorithm>

#include "cuda/call.h"
#include "cuda/module.h"
#include "device/occupancy.h"

using namespace softwarp;
using namespace softwarp::cuda;

namespace {

u64 constant_bytes(const ptx::Module& code) {
  u64 bytes = 0;
  for (const ptx::Variable& variable : code.variables) {
    if (variable.space == ptx::Space::Const) {
      bytes = round_up(bytes, variable.alignment) + variable.size;
    }
  }
  return bytes;
}

i64 attribute_of(const Function& function, CUfunction_attribute attribute) {
  device::Kernel& kernel = function.kernel;
  switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
      return kernel.max_threads_per_block();
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES:
      return kernel.summary().shared_bytes;
    case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES:
      return constant_bytes(function.loaded->code());
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES:
      return kernel.summary().local_bytes;
    case CU_FUNC_ATTRIBUTE_NUM_REGS:
      return device::registers_per_thread(kernel);
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
      return function.loaded->code().target;
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION:
      return Driver::get().options().architecture;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES:
      return kernel.max_dynamic_shared_bytes();
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT:
      return function.shared_carveout;
    default:  // the cache mode and clusters
      require_up_to(attribute, CU_FUNC_ATTRIBUTE_MAX - 1);
      return 0;
  }
}

}  // namespace

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction handle) {
  return call([&](Driver&) { required(value) = attribute_of(*find<Function>(handle), attribute); });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute, int value) {
  return call([&](Driver&) {
    const auto function = find<Function>(handle);
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
      require(value >= 0);
      function->kernel.set_max_dynamic_shared_bytes(value);
    } else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) {
      require(value >= CU_SHAREDMEM_CARVEOUT_DEFAULT && value <= CU_SHAREDMEM_CARVEOUT_MAX_SHARED);
      function->shared_carveout = value;
    } else {
      require(attribute >= CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH &&
              attribute < CU_FUNC_ATTRIBUTE_MAX);
      if (value != 0) unsupported("launching clusters of blocks");
    }
  });
}

// There is no cache or bank to configure, so by the manual these two do nothing.
CUresult cuFuncSetCacheConfig(CUfunction handle, CUfunc_cache config) {
  return call([&](Driver&) {
    find<Function>(handle);
    require_up_to(config, CU_FUNC_CACHE_PREFER_EQUAL);
  });
}

CUresult cuFuncSetSharedMemConfig(CUfunction handle, CUsharedconfig config) {
  return call([&](Driver&) {
    find<Function>(handle);
    require_up_to(config, CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
  });
}

CUresult cuFuncGetModule(CUmodule* module, CUfunction handle) {
  return call([&](Driver&) { required(module) = find<Function>(handle)->module_handle; });
}

CUresult cuFuncGetName(const char** name, CUfunction handle) {
  return call([&](Driver&) {
    require(handle != nullptr);
    required(name) = find<Function>(handle)->kernel.name().c_str();
  });
}

CUresult cuFuncGetParamInfo(CUfunction handle, size_t index, size_t* offset, size_t* size) {
  return call([&](Driver&) {
    const auto function = find<Function>(handle);
    const auto& parameters = function->kernel.summary().parameters;
    require(index < parameters.size());
    required(offset) = parameters[index].offset;
    set_if_wanted(size, parameters[index].declaration->size);
  });
}

// Every call works on a function that has not been analysed yet, so it counts as loaded.
CUresult cuFuncIsLoaded(CUfunctionLoadingState* state, CUfunction handle) {
  return call([&](Driver&) {
    find<Function>(handle);
    required(state) = CU_FUNCTION_LOADING_STATE_LOADED;
  });
}

CUresult cuFuncLoad(CUfunction handle) {
  return call([&](Driver&) { find<Function>(handle)->kernel.summary(); });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, CUfunction handle,
                                                              int block_threads,
                                                              size_t shared_bytes, unsigned flags) {
  return call([&](Driver&) {
    const auto function = find<Function>(handle);
    require_flags(flags, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    require(block_threads > 0);
    required(blocks) = device::resident_blocks(function->kernel, block_threads, shared_bytes);
  });
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle,
                                                     int block_threads, size_t shared_bytes) {
  return cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, handle, block_threads,
                                                              shared_bytes, CU_OCCUPANCY_DEFAULT);
}

CUresult cuOccupancyMaxPotentialBlockSizeWithFlags(int* grid_blocks, int* block_threads,
                                                   CUfunction handle,
                                                   CUoccupancyB2DSize shared_bytes_for,
                                                   size_t shared_bytes, int limit, unsigned flags) {
  return call([&](Driver& driver) {
    const auto function = find<Function>(handle);
    require_flags(flags, CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    require(grid_blocks != nullptr && block_threads != nullptr && limit >= 0);
    const int most = function->kernel.max_threads_per_block();
    const int largest = limit == 0 ? most : std::min(limit, most);

    // The largest of the sizes that keep the most threads resident.
    int best_threads = 0;
    int best_blocks = 0;
    for (int threads = largest; threads > 0; threads = round_up(threads, kWarpSize) - kWarpSize) {
      const size_t bytes = shared_bytes_for != nullptr ? shared_bytes_for(threads) : shared_bytes;
      const int blocks = device::resident_blocks(function->kernel, threads, bytes);
      if (blocks * threads > best_blocks * best_threads) {
        best_threads = threads;
        best_blocks = blocks;
      }
    }
    *block_threads = best_threads;
    *grid_blocks = best_blocks * driver.options().threads;
  });
}

CUresult cuOccupancyMaxPotentialBlockSize(int* grid_blocks, int* block_threads, CUfunction handle,
                                          CUoccupancyB2DSize shared_bytes_for, size_t shared_bytes,
                                          int limit) {
  return cuOccupancyMaxPotentialBlockSizeWithFlags(grid_blocks, block_threads, handle,
                                                   shared_bytes_for, shared_bytes, limit,
                                                   CU_OCCUPANCY_DEFAULT);
}

CUresult cuOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, CUfunction handle, int blocks,
                                                 int block_threads) {
  return call([&](Driver&) {
    const auto function = find<Function>(handle);
    require(blocks > 0 && block_threads > 0);
    require_up_to(blocks, device::resident_blocks(function->kernel, block_threads, 0));
    required(bytes) = device::spare_shared_bytes(function->kernel, blocks);
  });
}
