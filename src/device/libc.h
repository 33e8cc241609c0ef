// A context's side of `printf`, `malloc` and `assert` in kernels.
#pragma once

#include <atomic>

#include "device/heap.h"
#include "isa/system.h"

namespace softwarp::flow {
struct Program;
}  // namespace softwarp::flow

namespace softwarp::device {

class Libc final : public isa::System {
 public:
  Libc(Memory& memory, u32 device) : heap_(memory, device) {}

  // Call before each launch. Throws Error(OutOfMemory).
  void prepare_for(const flow::Program& program);

  Heap& heap() { return heap_; }
  bool has_printing_kernels() const { return has_printing_kernels_; }

  void print(std::string_view text) override;
  void print_error(std::string_view text) override;
  u64 allocate(u64 bytes, u64 alignment) override { return heap_.allocate(bytes, alignment); }
  bool free(u64 address) override { return heap_.free(address); }

 private:
  Heap heap_;
  std::atomic<bool> has_printing_kernels_ = false;
};

}  // namespace softwarp::device
