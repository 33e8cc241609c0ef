#include "device/cgroup.h"

#include <filesystem>
#include <fstream>
#include <string>

namespace softwarp::device {
namespace {

using Folder = std::filesystem::path;
using Limit = std::optional<u64>;

// The least that `read` finds in this process's group and those above it.
Limit tightest(Limit (*read)(const Folder&)) {
  Folder group = "/";
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) group = line.substr(3);
  }
  Limit least;
  for (;; group = group.parent_path()) {
    const Limit limit = read("/sys/fs/cgroup" / group.relative_path());
    if (limit && (!least || *limit < *least)) least = limit;
    if (!group.has_relative_path()) return least;
  }
}

// "No limit" is "max" in version 2 of the interface, and -1 or a huge number in version 1.

Limit read_cores(const Folder& folder) {
  i64 quota = 0;
  i64 period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? Limit(ceil_div(quota, period)) : std::nullopt;
}

Limit read_memory_bytes(const Folder& folder) {
  u64 bytes = 0;
  if (!(std::ifstream(folder / "memory.max") >> bytes)) {
    std::ifstream(folder / "memory/memory.limit_in_bytes") >> bytes;
  }
  return bytes > 0 ? Limit(bytes) : std::nullopt;
}

}  // namespace

std::optional<u64> cgroup_cores() { return tightest(read_cores); }

std::optional<u64> cgroup_memory_bytes() { return tightest(read_memory_bytes); }

}  // namespace softwarp::device
