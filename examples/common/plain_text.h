// Why a file cannot be read line by line.
#pragma once

#include <string_view>

namespace example {

// Null for a line of plain text. Ask before judging its length, which these faults make great.
inline const char* fault_in_line(std::string_view line) {
  if (line.find('\0') != line.npos) return "not plain text; is the file compressed, or UTF-16?";
  if (line.find_first_not_of(" \t\r\f", line.find('\r')) != line.npos) {
    return "lines must end with LF or CRLF, not with CR alone";
  }
  return nullptr;
}

}  // namespace example
