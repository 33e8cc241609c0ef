// The shared and local memory of one running block.
#pragma once

#include "base/integers.h"

namespace softwarp::device {

// Their addresses are signed 32-bit offsets, so 2 GB on either side are reserved and unmapped: a
// wild one faults rather than reaching the program's memory.
class Windows {
 public:
  Windows();  // throws Error(OutOfMemory)
  Windows(const Windows&) = delete;
  Windows& operator=(const Windows&) = delete;
  ~Windows();

  std::byte* shared() const;

  // At least `bytes` of local memory. Throws Error(OutOfMemory).
  std::byte* local(u64 bytes);

 private:
  std::byte* reserved_;
  u64 local_bytes_ = 0;
};

}  // namespace softwarp::device
