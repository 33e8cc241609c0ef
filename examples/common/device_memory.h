// CUDA errors as exceptions, and device memory that frees itself.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace example {

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

// The blocks that it takes to give each of `items` a thread.
constexpr unsigned blocks_for(size_t items, unsigned threads_per_block) {
  return static_cast<unsigned>((items + threads_per_block - 1) / threads_per_block);
}

template <class T>
class DeviceArray {
 public:
  DeviceArray() = default;

  // The elements are not initialised.
  explicit DeviceArray(size_t size) : size_(size) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes()));
    data_.reset(static_cast<T*>(memory));
  }

  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) {
    upload(values.data(), size_);
  }

  T* data() const { return data_.get(); }
  size_t size() const { return size_; }
  size_t bytes() const { return size_ * sizeof(T); }

  void clear() { check(cudaMemset(data(), 0, bytes())); }

  void upload(const T* values, size_t count) {
    check(cudaMemcpy(data(), values, count * sizeof(T), cudaMemcpyHostToDevice));
  }

  std::vector<T> download() const {
    std::vector<T> values(size_);
    check(cudaMemcpy(values.data(), data(), bytes(), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  struct Free {
    void operator()(T* memory) const { cudaFree(memory); }
  };

  std::unique_ptr<T, Free> data_;
  size_t size_ = 0;
};

}  // namespace example
