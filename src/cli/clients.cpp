#include "cli/clients.h"

#include <cstdlib>
#include <filesystem>

#include "device/code_cache.h"

namespace softwarp::cli {
namespace {

struct ClientCache {
  const char* variable;
  const char* folder;
};

// What these compile for a GPU has no PTX, and their caches cannot tell it from what they compile
// for softwarp.
constexpr ClientCache kCaches[] = {
    {"NUMBA_CACHE_DIR", "numba"},
    {"PYCUDA_CACHE_DIR", "pycuda"},
};

void export_caches() {
  const auto kernels = device::CodeCache::of_user();
  if (!kernels) return;
  for (const auto& [variable, name] : kCaches) {
    if (std::getenv(variable) != nullptr) continue;
    const std::filesystem::path folder = kernels->folder().parent_path() / "clients" / name;
    std::error_code error;
    std::filesystem::create_directories(folder, error);  // PyCUDA does not
    if (!error) setenv(variable, folder.c_str(), 1);
  }
}

}  // namespace

void export_client_settings() { export_caches(); }

}  // namespace softwarp::cli
