// Addresses that are taken, but have no memory behind them.
#pragma once

#include <sys/mman.h>

#include "base/integers.h"

namespace softwarp::device {

// At `hint` if there is room. Gives MAP_FAILED if there is none anywhere.
inline void* reserve_addresses(u64 bytes, u64 hint = 0, int flags = 0) {
  return mmap(reinterpret_cast<void*>(hint), bytes, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

// Frees the pages, and leaves no moment in which another mapping could take their addresses.
inline bool unmap_but_reserve(u64 address, u64 bytes) {
  return reserve_addresses(bytes, address, MAP_FIXED) != MAP_FAILED;
}

}  // namespace softwarp::device
