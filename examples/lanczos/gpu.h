// Linear algebra over GF(2) on one device.
#pragma once

#include <string>
#include <type_traits>

#include "../common/device_memory.h"
#include "bits.h"
#include "kernels.h"
#include "sparse.h"

namespace lanczos {

// 256 vectors, side by side.
using Block = example::DeviceArray<Row>;

// A sparse matrix whose rows are the given lines.
struct DeviceMatrix {
  explicit DeviceMatrix(const Lines& rows);

  example::DeviceArray<Segment> segments;
  example::DeviceArray<uint32_t> indices;
};

class Gpu {
 public:
  // Ranks take a machine's devices in turn. With a path, the dense kernels are that module's.
  Gpu(int rank_on_this_machine, const std::string& module_path);

  void mask(Block& x, Row kept) const;                                        // x &= kept
  void add(Block& y, const Block& x) const;                                   // y += x
  void add_inner_product(Block& y, const Block& v, const Square& x);          // y += v x
  Square outer_product(const Block& x, const Block& y);                       // transpose(x) y
  void multiply(Block& y, const DeviceMatrix& matrix, const Block& x) const;  // y = matrix x

 private:
  struct Unload {
    void operator()(cudaLibrary_t module) const { cudaLibraryUnload(module); }
  };

  void load_dense_kernels(const std::string& path);
  unsigned dense_blocks(size_t rows) const;

  DenseKernels kernels_ = own_dense_kernels();
  std::unique_ptr<std::remove_pointer_t<cudaLibrary_t>, Unload> module_;
  int multiprocessors_ = 0;
  Block square_;
};

}  // namespace lanczos
