// A reserved stretch of address space, in which only what is asked for is mapped.
#pragma once

#include <map>

#include "base/integers.h"

namespace softwarp::device {

// Each mapping starts on a huge page, and has unmapped space on both sides. Addresses are handed
// out in rotation, so a stale pointer keeps faulting for as long as possible. Not thread-safe.
class Arena {
 public:
  static constexpr u64 kHugePage = u64{2} << 20;

  // Throws Error(OutOfMemory).
  explicit Arena(u64 bytes);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // The address of `bytes` of zeros. Throws Error(OutOfMemory).
  u64 map(u64 bytes);
  void unmap(u64 address);

  // True of the guards too.
  bool contains(u64 address) const { return address - reservation_ < reserved_bytes_; }

 private:
  u64 find_room(u64 from, u64 bytes) const;

  u64 reserved_bytes_;
  u64 reservation_ = 0;
  u64 begin_ = 0;  // the part between the outer guards
  u64 end_ = 0;
  u64 next_ = 0;
  std::map<u64, u64> mappings_;  // bytes by address
};

}  // namespace softwarp::device
