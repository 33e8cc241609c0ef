#include "cli/settings.h"

#include <cstdlib>

namespace softwarp::cli {

device::Options apply_settings(const Settings& settings) {
  for (const auto& [name, value] : settings) {
    device::Options trial;  // so that the message is about the option, not the variable
    device::set_option(trial, name, value);
    setenv(device::variable_for_option(name).c_str(), value.c_str(), 1);
  }
  return device::options_from_environment();
}

}  // namespace softwarp::cli
