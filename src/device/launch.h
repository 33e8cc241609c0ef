// One run of a kernel over a grid.
#pragma once

#include <optional>
#include <span>

#include "base/geometry.h"
#include "device/error.h"
#include "device/kernel.h"

namespace softwarp::device {

struct LaunchShape {
  Dim3 grid;
  Dim3 block;
  u32 dynamic_shared_bytes = 0;
};

class Launch {
 public:
  // Copies the parameters, which are laid out as the kernel's summary says. Throws
  // Error(InvalidValue) for a shape or size that the device or the kernel does not allow, and
  // Error(Unsupported) with the kernel's obstacles.
  Launch(Kernel& kernel, const LaunchShape& shape, std::span<const std::byte> parameters);

  // May be called while the launch runs.
  u64 finished_blocks() const;

  // Makes a running launch end early: no more blocks start, and waiting ones are dropped.
  void cancel();

  // Once it has ended: what stopped it, if anything did.
  const std::optional<Error>& fault() const;
};

}  // namespace softwarp::device
