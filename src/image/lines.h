// What can be told about PTX text line by line, without parsing it.
#pragma once

#include <string>
#include <string_view>

#include "image/image.h"

namespace softwarp::image {

// Turns CRLF and lone CR into LF.
std::string with_unix_line_ends(std::string_view text);

// Whether some line is unmistakably a PTX directive or instruction, quoted or not.
bool looks_like_ptx(std::string_view text);

// Whether `text` starts, comments aside, with `.version` and `.target`.
bool starts_like_module(std::string_view text);

// Whether `text` starts, comments aside, with `.version`.
bool starts_with_version(std::string_view text);

// Empties each line above `.version` that is neither comment nor PTX. Returns false, and changes
// nothing, if no line starts with `.version`.
bool blank_title(std::string& text);

// A hash of the lines that declare kernels, functions and variables. It is the same for a listing
// and for the copy of it that a cubin's line information holds.
size_t hash_declarations(std::string_view text);

// Reads the target from the text.
Listing make_listing(std::string name, std::string text);

}  // namespace softwarp::image
