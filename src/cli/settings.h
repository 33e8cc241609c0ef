// The device's options, as the command line gives them.
#pragma once

#include <map>
#include <string>

#include "device/options.h"

namespace softwarp::cli {

// Values by name, such as "jit" for "engine".
using Settings = std::map<std::string, std::string>;

// Puts the settings in this process's environment, where they override inherited ones and reach
// its children, and returns the options that result. Throws device::Error for a bad one.
device::Options apply_settings(const Settings& settings);

}  // namespace softwarp::cli
