#pragma once

#include <string>
#include <string_view>

namespace softwarp::ptx {

// "add(int*)" for "_Z3addPi". A name that is not mangled comes back as it is.
std::string demangle(std::string_view name);

}  // namespace softwarp::ptx
