// Device memory. A device pointer is a host address in a reserved arena, and what is not
// allocated there is unmapped, so that a wild access faults. Safe to use from many threads.
#pragma once

#include <memory>
#include <optional>

#include "base/integers.h"

namespace softwarp::device {

// All kinds are ordinary host memory, which kernels and the host can both reach.
enum class MemoryKind : u8 {
  Device,
  Managed,
  Pinned,
  Registered,  // the program's own memory, outside the arena
};

// What an allocation is for. Memory only keeps this.
struct Purpose {
  MemoryKind kind = MemoryKind::Device;
  u64 owner = 0;  // a context's id; 0 for softwarp's own, such as a module's variables
  u32 flags = 0;  // as the program gave them
};

struct Allocation {
  u64 address = 0;
  u64 size = 0;  // as requested
  u64 id = 0;    // never used again
  Purpose purpose;

  std::byte* data() const { return reinterpret_cast<std::byte*>(address); }

  bool contains(u64 start, u64 bytes) const {
    return start >= address && bytes <= size && start - address <= size - bytes;
  }
};

class Memory {
 public:
  static constexpr u64 kAlignment = 512;

  Memory();
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  // `size` is at least 1, and the contents are unspecified. Throws Error(OutOfMemory).
  Allocation allocate(u64 size, const Purpose& purpose = {});

  // Records the program's own memory as an allocation, unless it overlaps one or the arena.
  std::optional<Allocation> adopt(u64 address, u64 size, const Purpose& purpose);

  // Throws Error(InvalidValue) unless an allocation starts at `address`.
  void free(u64 address);
  void free_all(u64 owner);

  // The allocation that contains `address`.
  std::optional<Allocation> find(u64 address) const;

  // Whether `address` is in the arena, allocated or not.
  bool in_arena(u64 address) const;

  // The machine's memory, or the container's if that is less. No more can be allocated.
  u64 total_bytes() const;
  u64 free_bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace softwarp::device
