// Finding entry points by name.
#include <utility>

#include "cuda/call.h"
#include "cuda/entry_points.h"

using namespace softwarp::cuda;

CUresult cuGetProcAddress_v2(const char* symbol, void** address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* result) {
  return call([&] {
    require(symbol != nullptr && version <= CUDA_VERSION &&
            flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    const bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    const auto rank = [](const EntryPoint& entry) {
      return std::pair(entry.version, entry.is_per_thread);
    };

    const std::string_view name = symbol;
    const EntryPoint* best = nullptr;
    auto outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    for (const EntryPoint& entry : entry_points()) {
      if (entry.name != name || (entry.is_per_thread && !per_thread)) continue;
      outcome = CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
      if (entry.version <= version && (best == nullptr || rank(entry) > rank(*best))) best = &entry;
    }
    required(address) = best != nullptr ? reinterpret_cast<void*>(best->address) : nullptr;
    set_if_wanted(result, best != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : outcome);
  });
}

// This version has only its status to say that there is no such function.
CUresult cuGetProcAddress(const char* symbol, void** address, int version, cuuint64_t flags) {
  const CUresult status = cuGetProcAddress_v2(symbol, address, version, flags, nullptr);
  return status == CUDA_SUCCESS && *address == nullptr ? CUDA_ERROR_NOT_FOUND : status;
}

// The tables are private to NVIDIA. NVRTC asks for one and carries on, so this says nothing.
CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  set_if_wanted(table, nullptr);
  return CUDA_ERROR_NOT_SUPPORTED;
}
