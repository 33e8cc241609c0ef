// The device code of one translation unit, as a program registers it. Nothing is decompressed or
// parsed until a context needs it.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cuda/context.h"

namespace softwarp::cuda::runtime {

// Safe to use from many threads.
class Binary {
 public:
  // `wrapper` is nvcc's, around a fatbin.
  explicit Binary(const void* wrapper);

  // Host code reaches a __managed__ variable through a pointer, which loading sets.
  void add_managed_variable(void** host_pointer, const char* name);

  // The name of the __managed__ variable at `address`, or null.
  const char* managed_variable_at(const void* address) const;

  // Loads the module on first use. A failure is reported once, and repeated after that.
  CUmodule module_in(Context& context);

  // Whether any living context has the module.
  bool is_loaded() const;

  // Loads the module again if host code points to variables that have ended with their context.
  void restore_managed_variables(Context& context);

  // From the fatbin's headers alone. Nothing if it has no PTX.
  std::optional<unsigned> lowest_target() const;

  // That of the executable or library, for messages.
  const std::string& file_name() const { return file_name_; }

 private:
  struct Instance {
    std::shared_ptr<Context> context;
    CUmodule module;
  };
  struct ManagedVariable {
    void** host_pointer;
    const char* name;
  };

  CUmodule load(Context& context) const;
  bool has_living_instance() const;

  const void* const wrapper_;
  const std::string file_name_;
  mutable std::mutex mutex_;
  std::vector<Instance> instances_;
  std::vector<ManagedVariable> managed_;
  CUresult failure_ = CUDA_SUCCESS;
};

}  // namespace softwarp::cuda::runtime
