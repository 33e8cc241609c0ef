// Messages for the user, on standard error.
#pragma once

#include <string>
#include <string_view>

namespace softwarp::cuda {

void report(std::string_view message);

// For what a program may well try again and again.
void report_once(const std::string& message);

}  // namespace softwarp::cuda
