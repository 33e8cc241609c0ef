#include "device/occupancy.h"

#include <algorithm>

#include "device/limits.h"

namespace softwarp::device {

u32 resident_blocks(Kernel& kernel, u64 block_threads, u64 dynamic_shared_bytes) {
  if (block_threads > kernel.max_threads_per_block() ||
      dynamic_shared_bytes > kernel.max_dynamic_shared_bytes()) {
    return 0;
  }
  const u64 shared_bytes = std::max<u64>(kernel.summary().shared_bytes + dynamic_shared_bytes, 1);
  return std::min<u64>({kMaxResidentBlocks, kSharedPerMultiprocessor / shared_bytes,
                        kMaxResidentThreads / round_up(block_threads, kWarpSize)});
}

u64 spare_shared_bytes(Kernel& kernel, u32 blocks) {
  const u64 share = kSharedPerMultiprocessor / blocks;
  return std::min<u64>(share - std::min(share, kernel.summary().shared_bytes),
                       kernel.max_dynamic_shared_bytes());
}

u32 registers_per_thread(Kernel& kernel) {
  constexpr u64 kMaxRegisters = 255;
  const u64 threads = round_up(std::max(kernel.max_threads_per_block(), 1U), kWarpSize);
  return std::clamp<u64>(kernel.summary().live_registers, 1,
                         std::min(kRegistersPerMultiprocessor / threads, kMaxRegisters));
}

}  // namespace softwarp::device
