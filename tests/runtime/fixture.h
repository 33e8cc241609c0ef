#pragma once

#include <cuda.h>
#include <cuda_runtime.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <vector>

#include "kernels.h"

#define EXPECT_OK(call) EXPECT_EQ(static_cast<int>(call), 0)

namespace softwarp {

// Each test has a fresh primary context, and no last error.
class Runtime : public ::testing::Test {
 protected:
  ~Runtime() override {
    EXPECT_OK(cudaDeviceReset());
    cudaGetLastError();
  }

  static int* zeroed(size_t count) {
    int* memory = nullptr;
    EXPECT_OK(cudaMalloc(&memory, count * sizeof(int)));
    EXPECT_OK(cudaMemset(memory, 0, count * sizeof(int)));
    return memory;
  }

  static std::vector<int> read(const int* memory, size_t count) {
    std::vector<int> values(count);
    EXPECT_OK(cudaMemcpy(values.data(), memory, count * sizeof(int), cudaMemcpyDeviceToHost));
    return values;
  }
};

}  // namespace softwarp
