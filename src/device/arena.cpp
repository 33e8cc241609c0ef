#include "device/arena.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "device/address_space.h"
#include "device/error.h"
#include "device/page_move.h"

namespace softwarp::device {
namespace {

// Out of reach of any 32-bit index into an array of words.
constexpr u64 kOuterGuard = u64{16} << 30;

void* pointer(u64 address) { return reinterpret_cast<void*>(address); }

[[noreturn]] void fail(const char* what, u64 bytes) {
  throw Error(Failure::OutOfMemory, fmt::format("cannot {} {} bytes for device memory: {}", what,
                                                bytes, std::generic_category().message(errno)));
}

}  // namespace

Arena::Arena(u64 bytes, u64 gap) : gap_(gap), reserved_bytes_(bytes + 2 * kOuterGuard) {
  void* reservation = reserve_addresses(reserved_bytes_);
  if (reservation == MAP_FAILED) fail("reserve addresses of", reserved_bytes_);
  reservation_ = reinterpret_cast<u64>(reservation);
  next_ = begin_ = round_up(reservation_ + kOuterGuard, kHugePage);
  end_ = begin_ + bytes;
}

Arena::~Arena() { munmap(pointer(reservation_), reserved_bytes_); }

// A mapping and the guard that follows it. A wide guard also grows with the mapping.
u64 Arena::footprint(u64 bytes) const {
  return round_up(bytes, kHugePage) * (gap_ > kHugePage ? 2 : 1) + gap_;
}

u64 Arena::map(u64 bytes) {
  u64 address = find_room(next_, footprint(bytes));
  if (address == 0) address = find_room(begin_, footprint(bytes));
  if (address == 0) {
    throw Error(Failure::OutOfMemory,
                fmt::format("device memory is too fragmented for {} more bytes", bytes));
  }
  if (mprotect(pointer(address), bytes, PROT_READ | PROT_WRITE) != 0) fail("map", bytes);
  if (bytes >= kHugePage) madvise(pointer(address), bytes, MADV_HUGEPAGE);
  mappings_.emplace(address, Mapping{bytes});
  next_ = address + footprint(bytes);
  return address;
}

void Arena::unmap(u64 address) {
  unmap_but_reserve(address, footprint(mappings_.at(address).bytes));
  mappings_.erase(address);
}

FilePosition Arena::share(u64 address, const std::shared_ptr<SharedFile>& file) {
  auto& [start, mapping] = *std::prev(mappings_.upper_bound(address));
  if (!mapping.shared) {
    const u64 bytes = round_up(mapping.bytes, kPageBytes);
    auto pages = file ? std::make_unique<SharedPages>(file, bytes)
                      : std::make_unique<SharedPages>(FileRole::Allocation, bytes);
    move_pages(start, *pages);
    mapping.shared = std::move(pages);
  }
  return {mapping.shared->file, mapping.shared->offset + (address - start)};
}

// The first gap of `bytes` at or after `from`, which is in no mapping's footprint; 0 if none.
u64 Arena::find_room(u64 from, u64 bytes) const {
  for (auto next = mappings_.lower_bound(from); next != mappings_.end(); ++next) {
    if (from + bytes <= next->first) return from;
    from = next->first + footprint(next->second.bytes);
  }
  return from + bytes <= end_ ? from : 0;
}

}  // namespace softwarp::device
