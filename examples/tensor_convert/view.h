// Where the elements of a four-dimensional tensor lie in a buffer. No function here moves any.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

constexpr int kAxes = 4;
using PerAxis = std::array<int64_t, kAxes>;

// Element (i, j, k, l) is at offset + i * strides[0] + ... + l * strides[3].
struct View {
  PerAxis shape{};
  PerAxis strides{};  // in elements; they may be 0 or negative
  int64_t offset = 0;

  bool empty() const { return shape[0] == 0 || shape[1] == 0 || shape[2] == 0 || shape[3] == 0; }
};

View c_order_view(const PerAxis& shape);
View fortran_order_view(const PerAxis& shape);

// Axis i of the result is axis order[i] of the view, as in numpy.transpose.
View transposed(const View& view, const std::array<int, kAxes>& order);

// `index` is what NumPy takes between brackets, such as "0, 1:4, ..., ::-1". A single number
// keeps its axis, with an extent of 1.
View sliced(View view, std::string_view index);

// Whether every element lies in a buffer of that many.
bool fits(const View& view, int64_t elements);
