// A reserved stretch of address space, in which only what is asked for is mapped.
#pragma once

#include <map>
#include <memory>

#include "base/integers.h"
#include "device/shared_file.h"

namespace softwarp::device {

// Each mapping starts on a huge page, and has unmapped space on both sides. Addresses are handed
// out in rotation, so a stale pointer keeps faulting for as long as possible. Not thread-safe.
class Arena {
 public:
  static constexpr u64 kHugePage = u64{2} << 20;

  // `gap` is a multiple of a huge page. Throws Error(OutOfMemory).
  Arena(u64 bytes, u64 gap);
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  // The address of `bytes` of zeros. Throws Error(OutOfMemory).
  u64 map(u64 bytes);
  void unmap(u64 address);

  // Moves the mapping that holds `address` into `file`, or a file of its own if that is null,
  // unless it has been moved before. Returns where `address` is in the file.
  FilePosition share(u64 address, const std::shared_ptr<SharedFile>& file);

  size_t mapping_count() const { return mappings_.size(); }

  // True of the guards too.
  bool contains(u64 address) const { return address - reservation_ < reserved_bytes_; }

 private:
  struct Mapping {
    u64 bytes = 0;
    std::unique_ptr<SharedPages> shared;  // null while its pages are private
  };

  u64 footprint(u64 bytes) const;
  u64 find_room(u64 from, u64 bytes) const;

  u64 gap_;
  u64 reserved_bytes_;
  u64 reservation_ = 0;
  u64 begin_ = 0;  // the part between the outer guards
  u64 end_ = 0;
  u64 next_ = 0;
  std::map<u64, Mapping> mappings_;  // by address
};

}  // namespace softwarp::device
