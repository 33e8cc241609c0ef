// What all ways of launching a kernel share.
#pragma once

#include <span>
#include <vector>

#include "cuda/module.h"

namespace softwarp::cuda {

// The kernel's parameter bytes, from a buffer that the program has laid out itself.
std::vector<std::byte> parameters_from_buffer(device::Kernel& kernel,
                                              std::span<const std::byte> buffer);

// The same from cuLaunchKernel's last two arguments.
std::vector<std::byte> gather_parameters(device::Kernel& kernel, void** pointers, void** extra);

void launch(const Function& function, const device::LaunchShape& shape,
            std::span<const std::byte> parameters, CUstream stream_handle);

// Fails unless all blocks can be resident at once.
void require_cooperative(const Function& function, const device::LaunchShape& shape);

}  // namespace softwarp::cuda
