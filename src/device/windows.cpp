#include "device/windows.h"

#include <sys/mman.h>

#include "device/address_space.h"
#include "device/error.h"
#include "device/limits.h"
#include "device/shared_file.h"
#include "isa/warp.h"

namespace softwarp::device {
namespace {

constexpr u64 kGuardBytes = u64{1} << 31;
constexpr u64 kSharedStart = kGuardBytes;
constexpr u64 kLocalStart = kSharedStart + kGuardBytes;
constexpr u64 kReservedBytes =
    kLocalStart + u64{kMaxLocalPerThread} * kMaxThreadsPerBlock + kGuardBytes;

static_assert(kMaxSharedPerBlock + isa::kReservedSharedBytes <= isa::kSharedWindowBytes);

Error no_room() { return {Failure::OutOfMemory, "no room for a block's shared and local memory"}; }

bool make_usable(std::byte* start, u64 bytes) {
  return mprotect(start, round_up(bytes, kPageBytes), PROT_READ | PROT_WRITE) == 0;
}

}  // namespace

Windows::Windows() : reserved_(static_cast<std::byte*>(reserve_addresses(kReservedBytes))) {
  if (reserved_ == MAP_FAILED) throw no_room();
  if (!make_usable(shared(), isa::kSharedWindowBytes)) {
    munmap(reserved_, kReservedBytes);
    throw no_room();
  }
  // Stacks are mostly untouched, and huge pages would make all of them resident.
  madvise(reserved_, kReservedBytes, MADV_NOHUGEPAGE);
}

Windows::~Windows() { munmap(reserved_, kReservedBytes); }

std::byte* Windows::shared() const { return reserved_ + kSharedStart; }

std::byte* Windows::local(u64 bytes) {
  if (bytes > local_bytes_) {
    if (!make_usable(reserved_ + kLocalStart, bytes)) throw no_room();
    local_bytes_ = bytes;
  }
  return reserved_ + kLocalStart;
}

}  // namespace softwarp::device
