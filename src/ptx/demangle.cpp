#include "ptx/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace softwarp::ptx {

std::string demangle(std::string_view name) {
  std::string mangled(name);
  // Without the prefix, a kernel named "f" would be read as the type float.
  if (!name.starts_with("_Z")) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : mangled;
}

}  // namespace softwarp::ptx
