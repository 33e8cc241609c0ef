#pragma once

namespace softwarp {

extern const void* const kAdd;  // (int* data, int value): each thread adds value to its own word

}  // namespace softwarp
