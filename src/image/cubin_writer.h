#pragma once

#include <span>
#include <string>

#include "ptx/diagnostic.h"

namespace softwarp::image {

// A cubin without machine code. It holds each unit's PTX where line information would.
std::string write_cubin(std::span<const ptx::Source* const> units);

}  // namespace softwarp::image
