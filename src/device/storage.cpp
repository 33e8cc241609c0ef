#include "device/storage.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "check/activity.h"
#include "device/address_space.h"
#include "device/cgroup.h"
#include "device/error.h"

namespace softwarp::device {
namespace {

// The smallest allocation with pages of its own takes eight times its size in addresses.
constexpr u64 kAddressesPerByte = 8;

// Large buffers start at different offsets from a huge page. Otherwise `a[i]`, `b[i]` and `c[i]`
// would all compete for one cache set.
constexpr u64 kStaggerStep = kPageBytes + Memory::kAlignment;
constexpr u64 kStaggerSteps = 16;

constexpr u64 kSparseAddresses = u64{1} << 42;
constexpr u64 kSparseGap = 64 << 20;

// A process has only so many mappings. Further small blocks share pages, with a little between.
constexpr u64 kMostSparseBlocks = 8192;

constexpr u64 kGuard = Arena::kHugePage;  // on each side of a reservation
constexpr u64 kAddressSpace = u64{1} << 47;

u64 usable_memory() {
  const u64 physical = static_cast<u64>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(physical, cgroup_memory_bytes().value_or(physical));
}

void unmap(u64 begin, u64 end) {
  if (begin != end) munmap(reinterpret_cast<void*>(begin), end - begin);
}

// Asks for `slack` more than it needs, and returns 0 unless an aligned place fits in what it gets.
u64 try_to_reserve(u64 size, u64 alignment, u64 hint, u64 slack) {
  const u64 bytes = size + 2 * kGuard + slack;
  void* const mapped = reserve_addresses(bytes, hint > kGuard ? hint - kGuard : 0);
  if (mapped == MAP_FAILED) return 0;
  const auto begin = reinterpret_cast<u64>(mapped);
  const u64 address = round_up(begin + kGuard, alignment);
  if (address - kGuard - begin > slack) {
    unmap(begin, begin + bytes);
    return 0;
  }
  unmap(begin, address - kGuard);
  unmap(address + size + kGuard, begin + bytes);
  return address;
}

}  // namespace

BlockPtr make_block(u64 address, u64 size, std::function<void()> give_back) {
  static std::atomic<u64> last_id = 0;
  return {new Block{address, size, ++last_id},
          [give_back = std::move(give_back)](const Block* block) {
            if (give_back) give_back();
            delete block;
          }};
}

Storage::Storage(u32 devices, bool is_sparse)
    : total_(usable_memory() / Memory::kAlignment * Memory::kAlignment),
      share_(total_ / devices / Memory::kAlignment * Memory::kAlignment),
      is_sparse_(is_sparse),
      arena_(total_ * kAddressesPerByte + (is_sparse ? kSparseAddresses : 0),
             is_sparse ? kSparseGap : Arena::kHugePage),
      used_on_(devices) {}

BlockPtr Storage::take(u64 size, const Purpose& purpose) {
  // The other blocks on a small one's pages are shared with another process when it is.
  const u64 spaced = size + (is_sparse_ ? Memory::kAlignment : 0);
  std::unique_lock taking(mutex_);
  Slabs* slabs = nullptr;
  if (spaced <= Slabs::kLargest && !purpose.exportable &&
      (!is_sparse_ || arena_.mapping_count() >= kMostSparseBlocks)) {
    slabs = purpose.kind == MemoryKind::Device ? &device_slabs_ : &host_slabs_;
  }
  expect_room(size, purpose);
  const u64 address = slabs != nullptr ? slabs->take(spaced) : map_staggered(size);
  const auto bytes = static_cast<i64>(round_up(size, Memory::kAlignment));
  count(bytes, purpose);
  taking.unlock();

  return make_block(address, bytes, [this, slabs, address, bytes, purpose] {
    const std::lock_guard lock(mutex_);
    count(-bytes, purpose);
    if (slabs != nullptr) {
      slabs->give_back(address);
    } else {
      arena_.unmap(address - address % Arena::kHugePage);
    }
  });
}

BlockPtr Storage::charge(u64 size, const Purpose& purpose) {
  const auto bytes = static_cast<i64>(size);
  {
    const std::lock_guard lock(mutex_);
    expect_room(size, purpose);
    count(bytes, purpose);
  }
  return make_block(0, size, [this, bytes, purpose] {
    const std::lock_guard lock(mutex_);
    count(-bytes, purpose);
  });
}

BlockPtr Storage::reserve(u64 size, u64 alignment, u64 hint) {
  alignment = std::max(alignment, Arena::kHugePage);
  u64 address = 0;
  if (size < kAddressSpace && alignment < kAddressSpace) {
    if (hint != 0) address = try_to_reserve(size, alignment, hint, 0);
    if (address == 0) address = try_to_reserve(size, alignment, 0, alignment);
  }
  if (address == 0) {
    throw Error(Failure::OutOfMemory, fmt::format("cannot reserve {} bytes of addresses", size));
  }
  {
    const std::lock_guard lock(mutex_);
    reservations_.emplace(address, size);
  }
  return make_block(address, size, [this, address, size] {
    const std::lock_guard lock(mutex_);
    reservations_.erase(address);
    unmap(address - kGuard, address + size + kGuard);
  });
}

FilePosition Storage::share(u64 address, const std::shared_ptr<SharedFile>& file) {
  const std::lock_guard lock(mutex_);
  check::activity.shares_memory = true;
  return arena_.share(address, file);
}

std::optional<Block> Storage::reservation_at(u64 address) const {
  const std::lock_guard lock(mutex_);
  const auto after = reservations_.upper_bound(address);
  if (after == reservations_.begin()) return std::nullopt;
  const auto [start, size] = *std::prev(after);
  return address - start < size ? std::optional(Block{start, size}) : std::nullopt;
}

bool Storage::contains(u64 address) const {
  if (arena_.contains(address)) return true;
  const std::lock_guard lock(mutex_);
  const auto after = reservations_.upper_bound(address + kGuard);
  if (after == reservations_.begin()) return false;
  const auto [start, size] = *std::prev(after);
  return address < start + size + kGuard;
}

u64 Storage::free_bytes(u32 device) const {
  const std::lock_guard lock(mutex_);
  return room_on(device);
}

u64 Storage::room_on(u32 device) const {
  return std::min(share_ - used_on_[device], total_ - used_);
}

void Storage::expect_room(u64 size, const Purpose& purpose) const {
  const bool is_on_device = purpose.kind == MemoryKind::Device;
  const u64 room = is_on_device ? room_on(purpose.device) : total_ - used_;
  if (size <= room) return;
  throw Error(Failure::OutOfMemory,
              fmt::format("cannot allocate {} bytes of device memory: {} of {} are free", size,
                          room, is_on_device ? share_ : total_));
}

void Storage::count(i64 bytes, const Purpose& purpose) {
  used_ += bytes;
  if (purpose.kind == MemoryKind::Device) used_on_[purpose.device] += bytes;
}

u64 Storage::map_staggered(u64 size) {
  const u64 offset = large_count_++ % kStaggerSteps * kStaggerStep;
  return arena_.map(offset + size) + offset;
}

}  // namespace softwarp::device
