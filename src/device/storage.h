// The pages and addresses that allocations are made of, and how many bytes are left.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "device/arena.h"
#include "device/memory.h"
#include "device/slabs.h"

namespace softwarp::device {

// `give_back`, if there is one, is called when the block's last owner lets go.
BlockPtr make_block(u64 address, u64 size, std::function<void()> give_back = {});

// Safe to use from many threads. Must outlive its blocks. Making one throws Error(OutOfMemory).
class Storage {
 public:
  // If it is sparse, blocks lie far apart and their addresses are not used again for long. A
  // pointer that has strayed, or is stale, then points at nothing.
  Storage(u32 devices, bool is_sparse);

  // `size` is at least 1, and the contents are unspecified.
  BlockPtr take(u64 size, const Purpose& purpose);

  // A block with no address, which only counts `size` bytes as used.
  BlockPtr charge(u64 size, const Purpose& purpose);

  // Addresses outside the arena, with nothing mapped at or near them. They start on a huge page,
  // and at `hint` if they can. `alignment` is 0 or a power of two.
  BlockPtr reserve(u64 size, u64 alignment = 0, u64 hint = 0);

  // Lets other processes map the block that was taken at `address`, as Arena::share does.
  FilePosition share(u64 address, const std::shared_ptr<SharedFile>& file = nullptr);

  // The address and size of the reservation that holds `address`.
  std::optional<Block> reservation_at(u64 address) const;

  // Whether `address` is in the arena or a reservation, or in their guards.
  bool contains(u64 address) const;

  u64 total_bytes() const { return total_; }
  u64 share_bytes() const { return share_; }
  u64 free_bytes(u32 device) const;

 private:
  // These need the mutex.
  u64 room_on(u32 device) const;
  void expect_room(u64 size, const Purpose& purpose) const;
  void count(i64 bytes, const Purpose& purpose);
  u64 map_staggered(u64 size);

  const u64 total_;
  const u64 share_;
  const bool is_sparse_;
  mutable std::mutex mutex_;
  Arena arena_;
  Slabs device_slabs_{arena_, Memory::kAlignment};
  Slabs host_slabs_{arena_, Memory::kAlignment};
  std::map<u64, u64> reservations_;  // bytes by address
  u64 used_ = 0;
  std::vector<u64> used_on_;  // each device
  u64 large_count_ = 0;
};

}  // namespace softwarp::device
