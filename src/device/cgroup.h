// The limits that a container or service manager has put on this process.
#pragma once

#include <optional>

#include "base/integers.h"

namespace softwarp::device {

// The CPU quota, rounded up to whole cores.
std::optional<u64> cgroup_cores();

std::optional<u64> cgroup_memory_bytes();

}  // namespace softwarp::device
