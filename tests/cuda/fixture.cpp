#include "cuda/fixture.h"

#include <algorithm>
#include <chrono>

namespace softwarp {

int device_attribute(CUdevice_attribute attribute) {
  int value = -2;
  EXPECT_OK(cuDeviceGetAttribute(&value, attribute, 0)) << attribute;
  return value;
}

size_t count_of(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

// A callback, unlike a host function, also runs after a fault.
Gate::Gate(CUstream stream) {
  const auto wait = [](CUstream, CUresult, void* data) {
    Gate& gate = *static_cast<Gate*>(data);
    while (!gate.opened_) std::this_thread::sleep_for(std::chrono::microseconds(100));
    gate.passed_ = true;
  };
  EXPECT_OK(cuStreamAddCallback(stream, wait, this, 0));
}

Gate::~Gate() {
  open();
  while (!passed_) std::this_thread::yield();
}

void InContext::SetUp() {
  ASSERT_OK(cuInit(0));
  ASSERT_OK(cuCtxCreate(&context, nullptr, 0, 0));
  ASSERT_OK(cuModuleLoad(&module, kKernels.c_str()));
}

void InContext::TearDown() {
  EXPECT_OK(cuCtxDestroy(context));
  while (cuCtxPopCurrent(nullptr) == CUDA_SUCCESS) {
  }
}

CUfunction InContext::kernel(const char* name) const {
  CUfunction function = nullptr;
  EXPECT_OK(cuModuleGetFunction(&function, module, name));
  return function;
}

CUdeviceptr InContext::upload(const Words& words) {
  CUdeviceptr address = 0;
  EXPECT_OK(cuMemAlloc(&address, words.size() * 4));
  EXPECT_OK(cuMemcpyHtoD(address, words.data(), words.size() * 4));
  return address;
}

Words InContext::download(CUdeviceptr address, size_t count) {
  Words words(count, 0xdeadbeef);
  EXPECT_OK(cuMemcpyDtoH(words.data(), address, count * 4));
  return words;
}

std::uint32_t* InContext::pinned(size_t count) {
  void* memory = nullptr;
  EXPECT_OK(cuMemAllocHost(&memory, count * 4));
  auto* words = static_cast<std::uint32_t*>(memory);
  std::fill_n(words, count, 0);
  return words;
}

CUstream InContext::new_stream(unsigned flags) {
  CUstream stream = nullptr;
  EXPECT_OK(cuStreamCreate(&stream, flags));
  return stream;
}

CUevent InContext::new_event(unsigned flags) {
  CUevent event = nullptr;
  EXPECT_OK(cuEventCreate(&event, flags));
  return event;
}

void InContext::await_nonzero(std::uint32_t& word) {
  while (std::atomic_ref(word).load() == 0) std::this_thread::yield();
}

}  // namespace softwarp
