#pragma once

#include <string>
#include <string_view>

namespace softwarp::ptx {

// "add(int*)" for "_Z3addPi". A name that is not mangled comes back as it is.
std::string demangle(std::string_view name);

// "add<int>" for "void add<int>(int*)".
std::string without_signature(std::string_view demangled);

// "ns::add" for "int ns::add<int>(int*) const".
std::string bare_name(std::string_view demangled);

// Whether a name, mangled or not, has `pattern` in it, or matches it as a shell would.
bool is_named_by(const std::string& name, const std::string& pattern);

}  // namespace softwarp::ptx
