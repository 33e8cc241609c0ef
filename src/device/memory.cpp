#include "device/memory.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "device/arena.h"
#include "device/cgroup.h"
#include "device/error.h"
#include "device/slabs.h"

namespace softwarp::device {
namespace {

// The smallest allocation with pages of its own takes eight times its size in addresses.
constexpr u64 kAddressesPerByte = 8;

// Large buffers start at different offsets from a huge page. Otherwise `a[i]`, `b[i]` and `c[i]`
// would all compete for one cache set.
constexpr u64 kStaggerStep = 4096 + Memory::kAlignment;
constexpr u64 kStaggerSteps = 16;

u64 usable_memory() {
  const u64 physical = static_cast<u64>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(physical, cgroup_memory_bytes().value_or(physical));
}

}  // namespace

struct Memory::State {
  using Allocations = std::map<u64, Allocation>;  // by address

  u64 place(u64 size) {
    if (size <= Slabs::kLargest) return slabs.take(size);
    const u64 offset = large_count++ % kStaggerSteps * kStaggerStep;
    return arena.map(offset + size) + offset;
  }

  Allocation record(u64 address, u64 size, const Purpose& purpose) {
    return allocations[address] = {address, size, ++last_id, purpose};
  }

  Allocations::iterator release(Allocations::iterator entry) {
    const auto& [address, allocation] = *entry;
    if (arena.contains(address)) {
      used -= round_up(allocation.size, kAlignment);
      if (allocation.size <= Slabs::kLargest) {
        slabs.give_back(address);
      } else {
        arena.unmap(address - address % Arena::kHugePage);
      }
    }
    return allocations.erase(entry);
  }

  // The last allocation that has any byte from `first` to `last`.
  const Allocation* overlapping(u64 first, u64 last) const {
    const auto after = allocations.upper_bound(last);
    if (after == allocations.begin()) return nullptr;
    const Allocation& allocation = std::prev(after)->second;
    return allocation.address + allocation.size > first ? &allocation : nullptr;
  }

  const u64 total = usable_memory() / kAlignment * kAlignment;
  std::mutex mutex;
  Arena arena{total * kAddressesPerByte};
  Slabs slabs{arena, kAlignment};
  Allocations allocations;
  u64 used = 0;
  u64 last_id = 0;
  u64 large_count = 0;
};

Memory::Memory() : state_(std::make_unique<State>()) {}

Memory::~Memory() = default;

Allocation Memory::allocate(u64 size, const Purpose& purpose) {
  const std::lock_guard lock(state_->mutex);
  if (size > state_->total - state_->used) {
    throw Error(Failure::OutOfMemory,
                fmt::format("cannot allocate {} bytes of device memory: {} of {} are free", size,
                            state_->total - state_->used, state_->total));
  }
  const u64 address = state_->place(size);
  state_->used += round_up(size, kAlignment);
  return state_->record(address, size, purpose);
}

std::optional<Allocation> Memory::adopt(u64 address, u64 size, const Purpose& purpose) {
  const u64 last = address + size - 1;
  const std::lock_guard lock(state_->mutex);
  if (in_arena(address) || in_arena(last) || state_->overlapping(address, last) != nullptr) {
    return std::nullopt;
  }
  return state_->record(address, size, purpose);
}

void Memory::free(u64 address) {
  const std::lock_guard lock(state_->mutex);
  const auto entry = state_->allocations.find(address);
  if (entry == state_->allocations.end()) {
    throw Error(Failure::InvalidValue, fmt::format("no allocation starts at {:#x}", address));
  }
  state_->release(entry);
}

void Memory::free_all(u64 owner) {
  const std::lock_guard lock(state_->mutex);
  for (auto entry = state_->allocations.begin(); entry != state_->allocations.end();) {
    entry = entry->second.purpose.owner == owner ? state_->release(entry) : std::next(entry);
  }
}

std::optional<Allocation> Memory::find(u64 address) const {
  const std::lock_guard lock(state_->mutex);
  const Allocation* allocation = state_->overlapping(address, address);
  return allocation != nullptr ? std::optional(*allocation) : std::nullopt;
}

bool Memory::in_arena(u64 address) const { return state_->arena.contains(address); }

u64 Memory::total_bytes() const { return state_->total; }

u64 Memory::free_bytes() const {
  const std::lock_guard lock(state_->mutex);
  return state_->total - state_->used;
}

}  // namespace softwarp::device
