#include "cuda/launch.h"

#include <algorithm>

#include "cuda/driver.h"
#include "cuda/stream.h"
#include "device/limits.h"
#include "device/occupancy.h"

namespace softwarp::cuda {
namespace {

// Keeps the module loaded for as long as anyone holds the launch.
struct OwningLaunch {
  OwningLaunch(const Function& function, const device::LaunchShape& shape,
               std::span<const std::byte> parameters)
      : module(function.loaded), launch(function.kernel, shape, parameters) {}

  std::shared_ptr<device::Module> module;
  device::Launch launch;
};

std::span<const std::byte> buffer_in(void** extra) {
  const std::byte* data = nullptr;
  size_t size = 0;
  for (; extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) {
      data = static_cast<const std::byte*>(extra[1]);
    } else {
      require(extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE);
      size = required(static_cast<const size_t*>(extra[1]));
    }
  }
  require(size <= device::kMaxParameterBytes && (data != nullptr || size == 0));
  return {data, size};
}

}  // namespace

// Whether the buffer has the padding of a C struct at its end does not matter.
std::vector<std::byte> parameters_from_buffer(device::Kernel& kernel,
                                              std::span<const std::byte> buffer) {
  const flow::Summary& summary = kernel.summary();
  for (const flow::Parameter& parameter : summary.parameters) {
    require(parameter.offset + parameter.declaration->size <= buffer.size());
  }
  std::vector<std::byte> bytes(summary.parameter_bytes);
  std::copy_n(buffer.begin(), std::min(buffer.size(), bytes.size()), bytes.begin());
  return bytes;
}

std::vector<std::byte> gather_parameters(device::Kernel& kernel, void** pointers, void** extra) {
  require(pointers == nullptr || extra == nullptr);
  if (extra != nullptr) return parameters_from_buffer(kernel, buffer_in(extra));

  const flow::Summary& summary = kernel.summary();
  std::vector<std::byte> bytes(summary.parameter_bytes);
  for (const flow::Parameter& parameter : summary.parameters) {
    require(pointers != nullptr && *pointers != nullptr);
    std::copy_n(static_cast<const std::byte*>(*pointers++), parameter.declaration->size,
                bytes.begin() + parameter.offset);
  }
  return bytes;
}

void launch(const Function& function, const device::LaunchShape& shape,
            std::span<const std::byte> parameters, CUstream stream_handle) {
  const std::shared_ptr<Stream> stream = find_stream(stream_handle);
  require(stream->context == function.context, CUDA_ERROR_INVALID_HANDLE);
  const auto owner = std::make_shared<OwningLaunch>(function, shape, parameters);
  stream->submit(std::shared_ptr<device::Launch>(owner, &owner->launch));
}

void require_cooperative(const Function& function, const device::LaunchShape& shape) {
  require(shape.block.count() != 0);
  const u64 resident =
      device::resident_blocks(function.kernel, shape.block.count(), shape.dynamic_shared_bytes);
  require(resident != 0);
  require(shape.grid.count() <= resident * Driver::get().options().threads,
          CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
}

}  // namespace softwarp::cuda
