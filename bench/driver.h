// Just enough C++ around the Driver API. Failures throw std::runtime_error.
#pragma once

#include <cuda.h>

#include <vector>

namespace bench {

void check(CUresult result);

// Makes the first device's context current.
void start_driver();

constexpr unsigned blocks_for(unsigned items, unsigned block) {
  return (items + block - 1) / block;
}

template <class T>
class DeviceVector {
 public:
  explicit DeviceVector(size_t size) : size_(size) { check(cuMemAlloc(&address_, bytes())); }
  explicit DeviceVector(const std::vector<T>& values) : DeviceVector(values.size()) {
    check(cuMemcpyHtoD(address_, values.data(), bytes()));
  }
  DeviceVector(const DeviceVector&) = delete;
  DeviceVector& operator=(const DeviceVector&) = delete;
  ~DeviceVector() { cuMemFree(address_); }

  CUdeviceptr address() const { return address_; }
  size_t bytes() const { return size_ * sizeof(T); }

  std::vector<T> read() const {
    std::vector<T> values(size_);
    check(cuMemcpyDtoH(values.data(), address_, bytes()));
    return values;
  }

 private:
  size_t size_;
  CUdeviceptr address_ = 0;
};

struct Extent {
  unsigned x, y = 1;
};

class Module {
 public:
  explicit Module(const char* ptx) { check(cuModuleLoadData(&module_, ptx)); }
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() { cuModuleUnload(module_); }

  // Each argument has the very type of its parameter, with CUdeviceptr for a pointer.
  template <class... Arguments>
  void launch(const char* name, Extent grid, Extent block, Arguments... arguments) const {
    CUfunction kernel = nullptr;
    check(cuModuleGetFunction(&kernel, module_, name));
    void* addresses[] = {&arguments...};
    check(cuLaunchKernel(kernel, grid.x, grid.y, 1, block.x, block.y, 1, 0, nullptr, addresses,
                         nullptr));
  }

 private:
  CUmodule module_ = nullptr;
};

}  // namespace bench
