// Pair kernels from a file. Texture references are only in the Driver API, whose functions the
// runtime hands out, so that the program need not link with the driver.
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>

#include "../common/command_line.h"
#include "pairs.h"

namespace lj {
namespace {

using example::error;

constexpr int kFastTableWidth = 11;  // built into kernel_pair_fast
constexpr unsigned kDriverVersion = 12040;

template <class Function>
Function* driver_function(const char* name) {
  void* address = nullptr;
  example::check(
      cudaGetDriverEntryPointByVersion(name, &address, kDriverVersion, cudaEnableDefault));
  if (address == nullptr) throw error("the driver has no ", name);
  return reinterpret_cast<Function*>(address);
}

#define DRIVER(name) driver_function<decltype(name)>(#name)

class ModuleKernels : public PairKernels {
 public:
  ModuleKernels(const ForceField& field, std::string path) : path_(std::move(path)) {
    example::check(cudaFree(nullptr));  // makes the runtime's context current
    CUmodule module = nullptr;
    check(DRIVER(cuModuleLoad)(&module, path_.c_str()));
    module_.reset(module);
    const auto find = [&](const char* name) {
      return DRIVER(cuModuleGetFunction)(&kernel_, module, name) == CUDA_SUCCESS;
    };
    is_fast_ = field.types <= kFastTableWidth && find("kernel_pair_fast");
    if (!is_fast_ && !find("kernel_pair")) throw error(path_, ": there is no kernel_pair");
    tables_.emplace(field, is_fast_ ? kFastTableWidth : field.types);
    check_signature();
    // A module without the texture reads the positions through its first parameter.
    if (DRIVER(cuModuleGetTexRef)(&texture_, module, "pos_tex") == CUDA_SUCCESS) {
      check(DRIVER(cuTexRefSetFormat)(texture_, CU_AD_FORMAT_FLOAT, 4));
    } else {
      texture_ = nullptr;
    }
  }

  void launch(const PairJob& job) override {
    if (texture_ != nullptr) {
      size_t offset = 0;
      check(bind_(&offset, texture_, reinterpret_cast<CUdeviceptr>(job.positions),
                  job.sites * sizeof(float4)));
    }
    with_arguments(job, [&](auto... arguments) {
      void* addresses[] = {static_cast<void*>(&arguments)...};
      check(launch_(kernel_, example::blocks_for(job.atoms, kBlock), 1, 1, kBlock, 1, 1, 0, nullptr,
                    addresses, nullptr));
    });
  }

 private:
  template <class Use>
  void with_arguments(const PairJob& job, Use use) const {
    const int tally = job.wants_tallies ? 1 : 0;
    const int threads_per_atom = 1;  // more would rely on a warp's running in lockstep
    const auto call = [&](auto... width) {
      use(job.positions, tables_->forces.data(), tables_->energies.data(), width...,
          tables_->weights.data(), job.lists.table, job.lists.table, job.forces, job.tallies, tally,
          tally, job.atoms, job.lists.pitch, threads_per_atom);
    };
    if (is_fast_) {
      call();
    } else {
      call(tables_->width);
    }
  }

  void check_signature() const {
    std::vector<size_t> found;
    size_t offset = 0;
    size_t size = 0;
    while (DRIVER(cuFuncGetParamInfo)(kernel_, found.size(), &offset, &size) == CUDA_SUCCESS) {
      found.push_back(size);
    }
    with_arguments({}, [&](auto... arguments) {
      if (found == std::vector<size_t>{sizeof(decltype(arguments))...}) return;
      throw error(path_, ": kernel_pair", is_fast_ ? "_fast" : "", " has the wrong parameters");
    });
  }

  void check(CUresult result) const {
    if (result == CUDA_SUCCESS) return;
    const char* text = nullptr;
    DRIVER(cuGetErrorString)(result, &text);
    throw error(path_, ": ", text != nullptr ? text : "unknown error");
  }

  std::string path_;
  decltype(&cuTexRefSetAddress) bind_ = DRIVER(cuTexRefSetAddress);
  decltype(&cuLaunchKernel) launch_ = DRIVER(cuLaunchKernel);
  std::unique_ptr<CUmod_st, decltype(&cuModuleUnload)> module_{nullptr, DRIVER(cuModuleUnload)};
  CUfunction kernel_ = nullptr;
  CUtexref texture_ = nullptr;
  bool is_fast_ = false;
  std::optional<PairTables> tables_;
};

}  // namespace

std::unique_ptr<PairKernels> module_kernels(const ForceField& field, const std::string& path) {
  return std::make_unique<ModuleKernels>(field, path);
}

}  // namespace lj
