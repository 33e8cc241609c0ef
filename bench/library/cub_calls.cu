#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <stdexcept>

#include "cub_calls.h"

namespace bench {
namespace {

unsigned* numbers(CUdeviceptr address) { return reinterpret_cast<unsigned*>(address); }

void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorName(error));
}

}  // namespace

size_t cub_sort(CUdeviceptr scratch, size_t scratch_bytes, CUdeviceptr in, CUdeviceptr out,
                int count) {
  check(cub::DeviceRadixSort::SortKeys(numbers(scratch), scratch_bytes, numbers(in), numbers(out),
                                       count));
  return scratch_bytes;
}

size_t cub_scan(CUdeviceptr scratch, size_t scratch_bytes, CUdeviceptr in, CUdeviceptr out,
                int count) {
  check(cub::DeviceScan::InclusiveSum(numbers(scratch), scratch_bytes, numbers(in), numbers(out),
                                      count));
  return scratch_bytes;
}

}  // namespace bench
