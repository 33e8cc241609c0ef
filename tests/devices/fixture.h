#pragma once

#include <cuda.h>
#include <cuda_runtime.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "kernels.h"

#define EXPECT_OK(call) EXPECT_EQ(static_cast<int>(call), 0)

namespace softwarp {

// Three devices, each with a fresh primary context, and a single worker for all.
class Devices : public testing::Test {
 protected:
  static constexpr int kCount = 3;

  Devices() {
    setenv("SOFTWARP_DEVICES", "3", 1);
    setenv("SOFTWARP_THREADS", "1", 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    use(0);
  }

  ~Devices() override {
    for (int device = 0; device < kCount; ++device) {
      use(device);
      EXPECT_OK(cudaDeviceReset());
    }
    cudaGetLastError();
  }

  static void use(int device) { EXPECT_OK(cudaSetDevice(device)); }

  // Leaves that device current.
  static int* number_on(int device, int value = 0) {
    int* memory = nullptr;
    use(device);
    EXPECT_OK(cudaMalloc(&memory, sizeof value));
    EXPECT_OK(cudaMemcpy(memory, &value, sizeof value, cudaMemcpyHostToDevice));
    return memory;
  }

  static int read(const int* memory) {
    int value = 0;
    EXPECT_OK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDefault));
    return value;
  }

  static cudaPointerAttributes attributes_of(const void* pointer) {
    cudaPointerAttributes attributes{};
    EXPECT_OK(cudaPointerGetAttributes(&attributes, pointer));
    return attributes;
  }

  static bool is_in_reach(const void* pointer) {
    return attributes_of(pointer).devicePointer != nullptr;
  }

  // Holds up the current device's default stream until `is_open`, so that tests need no timing.
  void hold() {
    const auto wait = [](void* flag) {
      while (!*static_cast<std::atomic<bool>*>(flag)) std::this_thread::yield();
    };
    EXPECT_OK(cudaLaunchHostFunc(nullptr, wait, &is_open));
  }

  // For a call that is to block until then.
  [[nodiscard]] std::jthread open_soon() {
    return std::jthread([this] {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      is_open = true;
    });
  }

  std::atomic<bool> is_open = false;
};

}  // namespace softwarp
