// Integer formulas, which fill buffers and say what they should hold.
#pragma once

#include <functional>

#include "base/integers.h"
#include "kernels/scanner.h"

namespace softwarp::test {

using Formula = std::function<i64(i64 i)>;

// An expression of C in the variable `i`, computed in 64 bits. It may call `popc`.
Formula scan_formula(Scanner& scanner);

}  // namespace softwarp::test
