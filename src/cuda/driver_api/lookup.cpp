// Finding entry points by name.
#include <dlfcn.h>
#include <fmt/core.h>

#include <utility>

#include "cuda/call.h"
#include "cuda/closed_libraries.h"
#include "cuda/entry_points.h"
#include "cuda/report.h"

using namespace softwarp::cuda;

namespace {

void report_if_in_closed_library(const void* code) {
  Dl_info file{};
  if (dladdr(code, &file) == 0) return;
  if (const char* library = closed_library_at(file.dli_fname)) {
    report_once(
        fmt::format("calls into {} will fail: softwarp cannot run NVIDIA's closed libraries ({})",
                    library, file.dli_fname));
  }
}

}  // namespace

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

// The tables are private to NVIDIA. NVRTC asks for one and carries on, so most callers get no
// message. A closed library asks when it is first used, and then fails with a status of its own.
CUresult cuGetExportTable(const void** table, const CUuuid* /*id*/) {
  report_if_in_closed_library(__builtin_return_address(0));
  set_if_wanted(table, nullptr);
  return CUDA_ERROR_NOT_SUPPORTED;
}
