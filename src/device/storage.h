// The pages and addresses that allocations are made of, and how many bytes are left.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "device/arena.h"
#include "device/memory.h"
#include "device/slabs.h"

namespace softwarp::device {

// Which other blocks a small one may have on its pages. They are shared with another process when
// it is.
enum class Placement : u8 { WithDevice, WithHost, Alone };

Placement placement_of(const Purpose& purpose);

// `give_back`, if there is one, is called when the block's last owner lets go.
BlockPtr make_block(u64 address, u64 size, std::function<void()> give_back = {});

// Safe to use from many threads. Must outlive its blocks. Making one throws Error(OutOfMemory).
class Storage {
 public:
  Storage();

  // `size` is at least 1, and the contents are unspecified.
  BlockPtr take(u64 size, Placement placement);

  // A block with no address, which only counts `size` bytes as used.
  BlockPtr charge(u64 size);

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
  u64 free_bytes() const;

 private:
  // These need the mutex.
  void expect_room(u64 size) const;
  u64 map_staggered(u64 size);

  const u64 total_;
  mutable std::mutex mutex_;
  Arena arena_;
  Slabs device_slabs_{arena_, Memory::kAlignment};
  Slabs host_slabs_{arena_, Memory::kAlignment};
  std::map<u64, u64> reservations_;  // bytes by address
  u64 used_ = 0;
  u64 large_count_ = 0;
};

}  // namespace softwarp::device
