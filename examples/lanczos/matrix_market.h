// Sparse matrices as Matrix Market files.
#pragma once

#include <string>

#include "sparse.h"

namespace lanczos {

// Takes the values modulo 2.
Coordinates read_matrix_market(const std::string& path);

void write_matrix_market(const std::string& path, const Coordinates& matrix);

}  // namespace lanczos
