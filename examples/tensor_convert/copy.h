#pragma once

#include <cstdint>

#include "view.h"

// Copies each element of one view of device memory to the same index of another, of the same
// shape. The elements of `to` must not overlap each other, or those of `from`.
void copy_tensor(const uint16_t* source, const View& from, uint16_t* target, const View& to);
