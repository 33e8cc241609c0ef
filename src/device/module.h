// A PTX module loaded on the device: its variables, textures and kernels.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "device/kernel.h"
#include "device/memory.h"
#include "isa/texture.h"
#include "ptx/module.h"

namespace softwarp::device {

class Device;

// Must outlive its kernels' launches.
class Module {
 public:
  // Allocates and initialises the module's variables. Throws Error.
  Module(Device& device, ptx::Module code);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  const ptx::Module& code() const { return code_; }
  const std::vector<std::unique_ptr<Kernel>>& kernels() const { return kernels_; }

  // These give nothing if the module has no such name.
  Kernel* find_kernel(std::string_view name) const;
  std::optional<Allocation> find_variable(std::string_view name) const;  // .global or .const
  isa::Texture* find_texture(std::string_view name);  // a launch copies it when it is made

 private:
  ptx::Module code_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
};

}  // namespace softwarp::device
