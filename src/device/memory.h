// Device memory. A device pointer is a host address in a reserved arena, and what is not
// allocated there is unmapped, so that a wild access faults. Safe to use from many threads.
#pragma once

#include <memory>
#include <optional>

#include "base/integers.h"

namespace softwarp::device {

struct Allocation {
  u64 address = 0;
  u64 size = 0;  // as requested

  std::byte* data() const { return reinterpret_cast<std::byte*>(address); }
};

class Memory {
 public:
  static constexpr u64 kAlignment = 512;

  Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  // `size` is at least 1, and the contents are unspecified. Throws Error(OutOfMemory).
  Allocation allocate(u64 size);

  // Throws Error(InvalidValue) unless an allocation starts at `address`.
  void free(u64 address);

  // The allocation that contains `address`.
  std::optional<Allocation> find(u64 address) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace softwarp::device
