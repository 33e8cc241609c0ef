#include "ptx/demangle.h"

#include <cxxabi.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>

namespace softwarp::ptx {
namespace {

// `name` without the bracketed group that it ends in, if any.
std::string without_last(std::string_view name, char open, char close) {
  int depth = 0;
  for (size_t at = name.size(); name.ends_with(close) && at-- > 0;) {
    if (name[at] == close) ++depth;
    if (name[at] == open && --depth == 0) return std::string(name.substr(0, at));
  }
  return std::string(name);
}

}  // namespace

std::string demangle(std::string_view name) {
  std::string mangled(name);
  // Without the prefix, a kernel named "f" would be read as the type float.
  if (!name.starts_with("_Z")) return mangled;
  const std::unique_ptr<char, decltype(&std::free)> text(
      abi::__cxa_demangle(mangled.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : mangled;
}

std::string without_signature(std::string_view demangled) {
  if (demangled.starts_with("void ")) demangled.remove_prefix(std::string_view("void ").size());
  return without_last(demangled, '(', ')');
}

std::vector<std::string> source_names(std::string_view name) {
  std::vector<std::string> names{demangle(name)};
  names.push_back(without_signature(names.back()));
  names.push_back(without_last(names.back(), '<', '>'));
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

std::string bare_name(std::string_view demangled) {
  demangled = demangled.substr(0, demangled.find(" [clone "));
  std::string name;
  int depth = 0;
  for (const char letter : demangled) {
    if (letter == '<' || letter == '(' || letter == '[') ++depth;
    if (depth == 0) name += letter;
    if ((letter == '>' || letter == ')' || letter == ']') && depth > 0) --depth;
  }
  if (name.ends_with(" const")) name.resize(name.rfind(' '));
  name.erase(0, name.rfind(' ') + 1);
  // An anonymous namespace, or the one that nvcc makes for a file's static functions.
  const size_t scope_end = name.find("::");
  const bool is_unnamed =
      scope_end == 0 || (name.starts_with("_INTERNAL_") && scope_end != name.npos);
  return is_unnamed ? name.substr(scope_end + 2) : name;
}

bool is_named_by(const std::string& name, const std::string& pattern) {
  const std::string full = demangle(name);
  return std::ranges::any_of(std::array{name, full, without_signature(full)},
                             [&](const std::string& each) {
                               return each.find(pattern) != std::string::npos ||
                                      fnmatch(pattern.c_str(), each.c_str(), 0) == 0;
                             });
}

}  // namespace softwarp::ptx
