// What `launch` shares with the other commands that run a kernel.
#pragma once

#include "cli/commands.h"
#include "device/launch.h"

namespace softwarp::cli {

// Throws Trouble.
device::LaunchShape parse_shape(const LaunchRequest& request);

}  // namespace softwarp::cli
