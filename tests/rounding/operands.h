// Operands at which rounding is likely to go wrong.
#pragma once

#include <array>
#include <vector>

#include "rounding/real.h"

namespace softwarp::test {

// The sources of one instruction, as bits. Those that it does not have are ignored.
using Row = std::array<u64, 3>;

// Edge values, in pairs if there are several sources, and then seeded random rows.
std::vector<Row> operand_rows(const Format& format, unsigned sources);

}  // namespace softwarp::test
