#include "gpu.h"

#include <algorithm>

#include "../common/command_line.h"

namespace lanczos {
namespace {

using example::blocks_for;
using example::check;

// The rows of small primes are nearly dense, and would keep one warp busy for too long.
constexpr uint32_t kLongestSegment = 512;
constexpr unsigned kSegmentsPerBlock = 8 * kWarpsPerBlock;

// A block of a dense product has tables to set up, so it should stay for many rows.
constexpr unsigned kBlocksPerMultiprocessor = 4;

// Every kernel's last parameter is its number of items.
template <class... Arguments>
void launch(const void* kernel, unsigned blocks, uint32_t items, Arguments... arguments) {
  if (items == 0) return;
  void* addresses[] = {static_cast<void*>(&arguments)..., &items};
  check(cudaLaunchKernel(kernel, blocks, kThreadsPerBlock, addresses, 0, nullptr));
}

std::vector<Segment> cut_into_segments(const Lines& rows) {
  std::vector<Segment> segments;
  for (uint32_t row = 0; row < rows.count(); ++row) {
    const uint32_t begin = rows.starts[row], end = rows.starts[row + 1];
    for (uint32_t i = begin; i < end; i += kLongestSegment) {
      segments.push_back(
          {row, i, std::min(i + kLongestSegment, end), end - begin <= kLongestSegment});
    }
  }
  return segments;
}

std::vector<size_t> parameter_sizes(const void* kernel) {
  std::vector<size_t> sizes;
  size_t offset = 0, size = 0;
  while (cudaFuncGetParamInfo(kernel, sizes.size(), &offset, &size) == cudaSuccess) {
    sizes.push_back(size);
  }
  cudaGetLastError();
  return sizes;
}

}  // namespace

DeviceMatrix::DeviceMatrix(const Lines& rows)
    : segments(cut_into_segments(rows)), indices(rows.indices) {}

Gpu::Gpu(int rank_on_this_machine, const std::string& module_path) {
  int devices = 0;
  check(cudaGetDeviceCount(&devices));
  const int device = rank_on_this_machine % devices;
  check(cudaSetDevice(device));
  check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, device));
  square_ = Block(kBits);
  if (!module_path.empty()) load_dense_kernels(module_path);
}

void Gpu::load_dense_kernels(const std::string& path) {
  cudaLibrary_t module = nullptr;
  const cudaError_t status =
      cudaLibraryLoadFromFile(&module, path.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  if (status != cudaSuccess) {
    throw example::error("cannot load ", path, ": ", cudaGetErrorString(status));
  }
  module_.reset(module);
  const auto replace = [&](const void*& own, const char* name) {
    cudaKernel_t kernel = nullptr;
    const cudaError_t found = cudaLibraryGetKernel(&kernel, module, name);
    if (found != cudaSuccess) {
      throw example::error("cannot load ", name, " from ", path, ": ", cudaGetErrorString(found));
    }
    if (parameter_sizes(kernel) != parameter_sizes(own)) {
      throw example::error(path, ": ", name, " has the wrong parameters for rows of 256 bits");
    }
    own = kernel;
  };
  replace(kernels_.mask, "lanczos_kernel_mask");
  replace(kernels_.add, "lanczos_kernel_xor");
  replace(kernels_.inner_product, "lanczos_kernel_inner_prod");
  replace(kernels_.outer_product, "lanczos_kernel_outer_prod");
}

unsigned Gpu::dense_blocks(size_t rows) const {
  return std::min(blocks_for(rows, kThreadsPerBlock), multiprocessors_ * kBlocksPerMultiprocessor);
}

void Gpu::mask(Block& x, Row kept) const {
  launch(kernels_.mask, dense_blocks(x.size()), x.size(), x.data(), kept);
}

void Gpu::add(Block& y, const Block& x) const {
  launch(kernels_.add, dense_blocks(y.size()), y.size(), y.data(), x.data());
}

void Gpu::add_inner_product(Block& y, const Block& v, const Square& x) {
  square_.upload(x.data(), kBits);
  launch(kernels_.inner_product, dense_blocks(y.size()), y.size(), y.data(), v.data(),
         square_.data());
}

Square Gpu::outer_product(const Block& x, const Block& y) {
  square_.clear();
  launch(kernels_.outer_product, dense_blocks(x.size()), x.size(), x.data(), y.data(),
         square_.data());
  Square result;
  check(cudaMemcpy(result.data(), square_.data(), sizeof result, cudaMemcpyDeviceToHost));
  return result;
}

void Gpu::multiply(Block& y, const DeviceMatrix& matrix, const Block& x) const {
  y.clear();
  const size_t segments = matrix.segments.size();
  launch(sparse_product_kernel(), blocks_for(segments, kSegmentsPerBlock), segments, y.data(),
         matrix.segments.data(), matrix.indices.data(), x.data());
}

}  // namespace lanczos
