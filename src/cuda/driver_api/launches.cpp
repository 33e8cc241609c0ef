// Launching kernels.
#include <span>

#include "cuda/call.h"
#include "cuda/launch.h"
#include "cuda/library.h"

using namespace softwarp;
using namespace softwarp::cuda;

namespace {

void apply(const CUlaunchAttribute& attribute, const Function& function,
           const device::LaunchShape& shape) {
  const CUlaunchAttributeValue& value = attribute.value;
  switch (attribute.id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
      if (value.cooperative != 0) require_cooperative(function, shape);
      return;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
      if (value.clusterDim.x > 1 || value.clusterDim.y > 1 || value.clusterDim.z > 1) {
        unsupported("launching clusters of blocks");
      }
      return;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
      unsupported("CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT");
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
      unsupported("CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT");
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
      unsupported("CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE");
    default:  // hints, and permission to overlap with the kernel before
      require_up_to(attribute.id, CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);
  }
}

}  // namespace

CUresult cuLaunchKernelEx(const CUlaunchConfig* configuration, CUfunction handle, void** parameters,
                          void** extra) {
  return call([&](Driver&) {
    const CUlaunchConfig& config = required(configuration);
    const auto function = find_function(handle, config.hStream);
    const device::LaunchShape shape{{config.gridDimX, config.gridDimY, config.gridDimZ},
                                    {config.blockDimX, config.blockDimY, config.blockDimZ},
                                    config.sharedMemBytes};
    require(config.attrs != nullptr || config.numAttrs == 0);
    for (const CUlaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
      apply(attribute, *function, shape);
    }
    launch(*function, shape, gather_parameters(function->kernel, parameters, extra),
           config.hStream);
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  const CUlaunchConfig config{grid_x,  grid_y,  grid_z,       block_x,
                              block_y, block_z, shared_bytes, stream};
  return cuLaunchKernelEx(&config, handle, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction handle, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void** parameters) {
  CUlaunchAttribute cooperative{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  const CUlaunchConfig config{grid_x,  grid_y,       grid_z, block_x,      block_y,
                              block_z, shared_bytes, stream, &cooperative, 1};
  return cuLaunchKernelEx(&config, handle, parameters, nullptr);
}
