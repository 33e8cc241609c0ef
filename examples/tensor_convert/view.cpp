#include "view.h"

#include <algorithm>
#include <cstdlib>

#include "../common/lists.h"

using example::error;

namespace {

struct Range {
  int64_t start, count, step;
};

int64_t parse_integer(std::string_view text) {
  const std::optional<int64_t> number = example::to_number<int64_t>(text);
  if (!number) throw error("--slice: '", text, "' is not a 64-bit integer");
  return *number;
}

// By Python's rules: a negative bound counts from the end, and one out of range is clamped.
Range parse_range(std::string_view text, int64_t extent) {
  std::vector<std::string_view> parts = example::split(text, ':');
  if (parts.size() > 3) throw error("--slice: '", text, "' is not START:STOP:STEP");
  if (parts.size() == 1) {
    const int64_t index = parse_integer(text);
    if (index < -extent || index >= extent) {
      throw error("--slice: index ", index, " is outside an axis of ", extent);
    }
    return {index < 0 ? index + extent : index, 1, 1};
  }
  parts.resize(3);
  const int64_t step = parts[2].empty() ? 1 : parse_integer(parts[2]);
  if (step == 0) throw error("--slice: '", text, "' has a step of 0");
  const int64_t least = step > 0 ? 0 : -1, most = extent + least;
  const auto bound = [&](std::string_view part, int64_t otherwise) {
    if (part.empty()) return otherwise;
    const int64_t index = parse_integer(part);
    return std::clamp(index < 0 ? index + extent : index, least, most);
  };
  const int64_t start = bound(parts[0], step > 0 ? least : most);
  const int64_t stop = bound(parts[1], step > 0 ? most : least);
  if (step > 0 ? start >= stop : start <= stop) return {0, 0, 1};
  const int64_t count = (stop - start + (step > 0 ? -1 : 1)) / step + 1;
  return {start, count, count > 1 ? step : 1};  // an unused step could overflow the stride
}

// One range for each axis. Those that "..." or the end of the text leaves out are whole.
std::vector<std::string_view> split_index(std::string_view index) {
  std::vector<std::string_view> ranges = example::split(index, ',');
  auto gap = std::find(ranges.begin(), ranges.end(), "...");
  if (gap != ranges.end()) gap = ranges.erase(gap);
  if (ranges.size() > kAxes) throw error("--slice: '", index, "' has more than ", kAxes, " axes");
  ranges.insert(gap, kAxes - ranges.size(), ":");
  return ranges;
}

}  // namespace

View c_order_view(const PerAxis& shape) {
  return {shape, {shape[1] * shape[2] * shape[3], shape[2] * shape[3], shape[3], 1}};
}

View fortran_order_view(const PerAxis& shape) {
  return {shape, {1, shape[0], shape[0] * shape[1], shape[0] * shape[1] * shape[2]}};
}

View transposed(const View& view, const std::array<int, kAxes>& order) {
  View result = view;
  for (int axis = 0; axis < kAxes; ++axis) {
    result.shape[axis] = view.shape[order[axis]];
    result.strides[axis] = view.strides[order[axis]];
  }
  return result;
}

View sliced(View view, std::string_view index) {
  if (view.empty()) view.strides = {};  // nothing bounds them, and they could overflow
  const std::vector<std::string_view> ranges = split_index(index);
  for (int axis = 0; axis < kAxes; ++axis) {
    const Range range = parse_range(ranges[axis], view.shape[axis]);
    view.offset += range.start * view.strides[axis];
    view.shape[axis] = range.count;
    view.strides[axis] *= range.step;
  }
  return view;
}

bool fits(const View& view, int64_t elements) {
  if (view.empty()) return true;
  int64_t first = view.offset, last = view.offset;
  for (int axis = 0; axis < kAxes; ++axis) {
    const int64_t steps = view.shape[axis] - 1, stride = view.strides[axis];
    if (steps > 0 && std::abs(stride) > elements / steps) return false;
    (stride < 0 ? first : last) += steps * stride;
  }
  return first >= 0 && last < elements;
}
