// The process's one device, and all that the API keeps about it.
#pragma once

#include "cuda/context.h"
#include "cuda/resources.h"
#include "device/device.h"
#include "device/scheduler.h"

namespace softwarp::cuda {

// Made by the first cuInit, and never destroyed: work may be in flight when the program exits.
class Driver {
 public:
  static void initialise();

  // Fails before cuInit, in a forked child, and in a host function.
  static Driver& get();

  const device::Options& options() const { return device.options(); }
  device::Memory& memory() { return device.memory(); }

  // Waits for the context's work, and fails with its sticky error.
  void synchronize(const Context& context);

  device::Device device;
  device::Scheduler scheduler;
  Resources resources;
  Contexts contexts;

 private:
  explicit Driver(const device::Options& options);
};

inline void require_device(CUdevice device) { require(device == 0, CUDA_ERROR_INVALID_DEVICE); }

template <class Kind>
std::shared_ptr<Kind> find(typename Kind::Handle handle) {
  return Driver::get().resources.find<Kind>(handle);
}

}  // namespace softwarp::cuda
