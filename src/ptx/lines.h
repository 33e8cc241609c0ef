// Finds lines in text.
#pragma once

#include <string_view>

#include "base/integers.h"

namespace softwarp::ptx {

// Where the line starts, counting from 1; the size of the text if it has fewer lines.
size_t offset_of_line(std::string_view text, u32 line);

}  // namespace softwarp::ptx
