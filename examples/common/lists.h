// Lists such as "3, 17, 100".
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "command_line.h"

namespace example {

inline std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

// The pieces between separators, trimmed. There is always one at least.
inline std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    pieces.push_back(trim(text.substr(start, end - start)));
    start = end + 1;
  }
  return pieces;
}

// An option whose value is numbers with commas between them.
template <class T>
Option list_option(const char* name, std::vector<T>& target, std::common_type_t<T> least,
                   std::common_type_t<T> most) {
  return {
      name, true, [=, &target](const char* value) {
        target.clear();
        for (const std::string_view piece : split(value, ',')) {
          number_option(name, target.emplace_back(), least, most).set(std::string(piece).c_str());
        }
      }};
}

}  // namespace example
