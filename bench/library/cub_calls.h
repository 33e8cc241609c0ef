// CUB's device-wide algorithms, for workloads that are otherwise plain C++.
#pragma once

#include <cuda.h>

#include <cstddef>

namespace bench {

// On 32-bit numbers. With no scratch memory, each only says how many bytes of it are needed.
size_t cub_sort(CUdeviceptr scratch, size_t scratch_bytes, CUdeviceptr in, CUdeviceptr out,
                int count);
size_t cub_scan(CUdeviceptr scratch, size_t scratch_bytes, CUdeviceptr in, CUdeviceptr out,
                int count);

}  // namespace bench
