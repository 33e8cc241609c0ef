// Converts a half-precision tensor between NCHW and NHWC.
#include <algorithm>
#include <string>
#include <vector>

#include "../common/command_line.h"
#include "../common/device_memory.h"
#include "../common/lists.h"
#include "../common/npy.h"
#include "../common/output_file.h"
#include "copy.h"
#include "view.h"

using example::error;
using example::kMaxElements;
using example::Shape;

namespace {

constexpr const char* kUsage = R"(usage: tensor_convert IN.npy OUT.npy --to nhwc|nchw [OPTION...]

Converts a four-dimensional tensor of float16, int16 or uint16. OUT may be IN.

  --to nhwc|nchw     the order of the output's axes
  --from nhwc|nchw   the order of the input's axes (default: the other one)
  --slice INDEX      convert only this part of the input, as in NumPy: ':, :3, ::2, ::-1'
  --pad-channels M   add channels of zeros to the output, up to a multiple of M
  --shape A,B,C,D    take the input as a flat buffer that holds a tensor of this shape,
  --strides A,B,C,D    with these strides, in elements,
  --offset N           which starts at this element (default: 0)
)";

enum class Layout { kNchw, kNhwc };

struct Settings {
  std::string input, output;
  std::optional<Layout> from, to;
  std::string slice = "...";
  int64_t channel_multiple = 1;
  Shape shape, strides;
  int64_t offset = 0;
};

struct Tensor {
  std::string dtype;
  std::vector<uint16_t> buffer;
  View view;
};

example::Option layout_option(const char* name, std::optional<Layout>& target) {
  return {name, true, [name, &target](std::string_view value) {
            if (value == "nchw" || value == "NCHW") {
              target = Layout::kNchw;
            } else if (value == "nhwc" || value == "NHWC") {
              target = Layout::kNhwc;
            } else {
              throw error("--", name, " takes nhwc or nchw, not '", value, "'");
            }
          }};
}

Settings parse_settings(int argc, char** argv) {
  Settings settings;
  const std::vector<std::string> files = example::parse_command_line(
      argc, argv, kUsage,
      {layout_option("to", settings.to), layout_option("from", settings.from),
       example::text_option("slice", settings.slice),
       example::number_option("pad-channels", settings.channel_multiple, 1, 65536),
       example::list_option("shape", settings.shape, 0, kMaxElements),
       example::list_option("strides", settings.strides, -kMaxElements, kMaxElements),
       example::number_option("offset", settings.offset, 0, kMaxElements)});
  if (files.size() != 2) throw error("give an input file and an output file; see --help");
  settings.input = files[0];
  settings.output = files[1];
  if (!settings.to) throw error("give --to nhwc or --to nchw");
  if (!settings.from) settings.from = settings.to == Layout::kNchw ? Layout::kNhwc : Layout::kNchw;
  const bool flat = !settings.shape.empty() || !settings.strides.empty() || settings.offset != 0;
  if (flat && (settings.shape.size() != kAxes || settings.strides.size() != kAxes)) {
    throw error("a view of a flat buffer needs --shape and --strides, with 4 numbers each");
  }
  example::count_elements(settings.shape);
  return settings;
}

PerAxis per_axis(const Shape& values) { return {values[0], values[1], values[2], values[3]}; }

// Either byte order will do, since elements are only moved and the output gets the same dtype.
void check_dtype(const std::string& dtype) {
  for (const char* known : {"<f2", ">f2", "<i2", ">i2", "<u2", ">u2"}) {
    if (dtype == known) return;
  }
  throw error("dtype '", dtype.substr(0, 16),
              "' is not float16, int16 or uint16; save array.astype('float16')");
}

View whole_view(const example::NpyReader& file, const Settings& settings) {
  const Shape shape = file.shape();
  const int64_t elements = example::count_elements(shape);
  if (!settings.shape.empty()) {
    const View view{per_axis(settings.shape), per_axis(settings.strides), settings.offset};
    if (fits(view, elements)) return view;
    throw error("--shape, --strides and --offset reach outside its ", elements, " elements");
  }
  if (shape.size() != kAxes) {
    throw error("the shape ", example::to_text(shape), " does not have 4 axes");
  }
  return file.fortran_order() ? fortran_order_view(per_axis(shape)) : c_order_view(per_axis(shape));
}

Tensor read_input(const Settings& settings) {
  try {
    example::NpyReader file(settings.input);
    check_dtype(file.dtype());
    const View view = sliced(whole_view(file, settings), settings.slice);
    return {file.dtype(), file.read_elements<uint16_t>(), view};
  } catch (const std::runtime_error& failure) {
    throw error(settings.input, ": ", failure.what());
  }
}

View in_layout(const View& view, Layout from, Layout to) {
  if (from == to) return view;
  return to == Layout::kNhwc ? transposed(view, {0, 2, 3, 1}) : transposed(view, {0, 3, 1, 2});
}

Shape padded_shape(const View& view, Layout layout, int64_t multiple) {
  Shape shape(view.shape.begin(), view.shape.end());
  int64_t& channels = shape[layout == Layout::kNchw ? 1 : 3];
  channels = (channels + multiple - 1) / multiple * multiple;
  return shape;
}

// The view's elements in C order, in an array of `shape` that is otherwise zero.
std::vector<uint16_t> gather(const std::vector<uint16_t>& buffer, const View& from,
                             const Shape& shape) {
  example::DeviceArray<uint16_t> target(example::count_elements(shape));
  const example::DeviceArray<uint16_t> source(buffer);
  View to = c_order_view(per_axis(shape));
  if (to.shape != from.shape) target.clear();
  to.shape = from.shape;
  copy_tensor(source.data(), from, target.data(), to);
  return target.download();
}

void convert(const Settings& settings) {
  example::OutputFile output(settings.output);
  const Tensor input = read_input(settings);
  const View view = in_layout(input.view, *settings.from, *settings.to);
  const Shape shape = padded_shape(view, *settings.to, settings.channel_multiple);
  example::write_npy(output.stream(), input.dtype, shape, gather(input.buffer, view, shape));
  output.commit();
}

}  // namespace

int main(int argc, char** argv) {
  return example::report_errors("tensor_convert", [&] { convert(parse_settings(argc, argv)); });
}
