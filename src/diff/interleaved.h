// Tells apart the sides of a diff that was copied from a web page. A row there is its left line and
// then its right one, but a row with one line does not say which it has.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ptx/diagnostic.h"

namespace softwarp::diff {

enum class Column : u8 { Neither, Left, Right };

// One for each of the source's `lines`, or none if few lines come twice in a row. Throws ptx::Error
// if two readings fit equally well.
std::vector<Column> infer_columns(const ptx::Source& source,
                                  std::span<const std::string_view> lines);

}  // namespace softwarp::diff
