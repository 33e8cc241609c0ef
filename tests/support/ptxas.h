// NVIDIA's assembler, as the judge of what is valid PTX.
#pragma once

#include <string>

#include "ptx/diagnostic.h"

namespace softwarp::test {

// What ptxas says if it refuses the module; empty if it accepts it.
std::string ptxas_objections(const ptx::Source& source);

// For a refusal that is expected: it keeps no file.
bool ptxas_refuses(const ptx::Source& source);

}  // namespace softwarp::test
