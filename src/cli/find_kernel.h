// Finds the kernel that a user means, among all of a file's modules.
#pragma once

#include <filesystem>
#include <string>

#include "ptx/module.h"

namespace softwarp::cli {

struct FoundKernel {
  ptx::Module module;
  std::string name;  // mangled
};

// `wanted` is a mangled name or a demangled one, which may leave out its parameters, and then
// its template arguments. Throws Trouble, listing the choices, unless it means just one kernel.
FoundKernel find_kernel(const std::filesystem::path& file, const std::string& wanted,
                        unsigned architecture);

}  // namespace softwarp::cli
