// A kernel of a loaded module. It is analysed on first use, and is safe to use from many threads.
#pragma once

#include <string>

#include "flow/summary.h"

namespace softwarp::device {

class Kernel {
 public:
  const std::string& name() const;
  const ptx::Function& function() const;
  const flow::Summary& summary();

  // The device's limit, or less if the kernel has .maxntid or .reqntid.
  u32 max_threads_per_block() const;

  // How much dynamic shared memory a launch may ask for. The setter throws Error(InvalidValue).
  u32 max_dynamic_shared_bytes();
  void set_max_dynamic_shared_bytes(u64 bytes);
};

}  // namespace softwarp::device
