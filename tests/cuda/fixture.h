// What the Driver API's tests share. They see the library only as a CUDA program would.
#pragma once

#include <cuda.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include "support/files.h"

#define EXPECT_OK(call) EXPECT_EQ(call, CUDA_SUCCESS)
#define ASSERT_OK(call) ASSERT_EQ(call, CUDA_SUCCESS)

namespace softwarp {

using test::read_file;
using testing::HasSubstr;
using Words = std::vector<std::uint32_t>;

inline const std::string kKernels = TEST_DIR "/kernels.ptx";

int device_attribute(CUdevice_attribute attribute);
size_t count_of(const std::string& text, const std::string& part);

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

template <class Body>
std::string standard_error_of(Body body) {
  testing::internal::CaptureStderr();
  body();
  return testing::internal::GetCapturedStderr();
}

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 1;
  CUstream stream = nullptr;
  unsigned shared_bytes = 0;
};

template <class... Arguments>
CUresult launch(CUfunction function, Shape shape, Arguments... arguments) {
  void* pointers[] = {static_cast<void*>(&arguments)..., nullptr};
  return cuLaunchKernel(function, shape.blocks, 1, 1, shape.threads, 1, 1, shape.shared_bytes,
                        shape.stream, pointers, nullptr);
}

// Holds a stream up until it is opened, so that tests of order need no timing.
class Gate {
 public:
  explicit Gate(CUstream stream);
  ~Gate();  // opens it, and waits until the stream has gone through

  void open() { opened_ = true; }

 private:
  std::atomic<bool> opened_ = false;
  std::atomic<bool> passed_ = false;
};

// A context of its own, with kernels.ptx loaded. All that a test makes ends with the context.
class InContext : public testing::Test {
 public:
  void SetUp() override;
  void TearDown() override;

  CUfunction kernel(const char* name) const;

  static CUdeviceptr upload(const Words& words);
  static Words download(CUdeviceptr address, size_t count);
  static std::uint32_t* pinned(size_t count);  // zeros
  static CUstream new_stream(unsigned flags = CU_STREAM_DEFAULT);
  static CUevent new_event(unsigned flags = CU_EVENT_DEFAULT);

  // Waits for a kernel to write to page-locked memory.
  static void await_nonzero(std::uint32_t& word);

  CUcontext context = nullptr;
  CUmodule module = nullptr;
};

}  // namespace softwarp
