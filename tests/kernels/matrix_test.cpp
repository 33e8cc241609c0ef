// mma and wmma against plain matrix products, with the fragments that manual 9.7.14 describes.
// The elements are small integers, so every order of addition gives the same sum.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <functional>

#include "kernels/literal.h"
#include "ptx/parse.h"
#include "support/engines.h"
#include "support/launching.h"
#include "support/ptxas.h"
#include "support/random.h"

namespace softwarp::test {
namespace {

using Matrix = std::vector<std::vector<int>>;
using Place = std::pair<int, int>;                     // row and column
using Layout = std::function<Place(int lane, int i)>;  // of a lane's element i

int bits_in(const std::string& type) { return static_cast<int>(bits_of(type_named(type))); }
int register_bits(const std::string& type) { return std::max(bits_in(type), 32); }

u64 encoded(const std::string& type, int value) {
  if (type == "f64") return std::bit_cast<u64>(static_cast<double>(value));
  if (type[0] == 'u' || type[0] == 's' || type == "b1") return value & low_bits(bits_in(type));
  const int exponent_bits = type == "e4m3" ? 4 : type == "e5m2" || type == "f16" ? 5 : 8;
  const int fraction_bits = bits_in(type) - 1 - exponent_bits;
  if (value == 0) return 0;
  const u64 magnitude = std::abs(value);
  const int power = static_cast<int>(std::bit_width(magnitude)) - 1;
  return u64{value < 0} << (bits_in(type) - 1) |
         (power + low_bits(exponent_bits - 1)) << fraction_bits |
         (magnitude << fraction_bits >> power & low_bits(fraction_bits));
}

struct Product {
  int m, n, k;
  std::string d, a, b, c;  // types
  std::string suffix;

  std::string shape() const { return fmt::format("m{}n{}k{}", m, n, k); }
  std::string types() const { return fmt::format("{}.{}.{}.{}{}", d, a, b, c, suffix); }

  Matrix of(const Matrix& left, const Matrix& right, Matrix sum) const {
    for (int row = 0; row < m; ++row) {
      for (int column = 0; column < n; ++column) {
        for (int i = 0; i < k; ++i) {
          const auto [x, y] = std::pair(left[row][i], right[i][column]);
          sum[row][column] += suffix == ".xor.popc" ? x ^ y : x * y;
        }
      }
    }
    return sum;
  }
};

// One kernel, one buffer, and what the buffer must hold afterwards.
class Matrices : public testing::Test {
 protected:
  Matrix random_matrix(const std::string& type, int rows, int columns) {
    const int low = type[0] == 'u' || type == "b1" ? 0 : -3;
    const int high = type == "b1" ? 1 : type == "u8" ? 255 : type == "u4" ? 15 : 3;
    Matrix matrix(rows, std::vector<int>(columns));
    for (auto& row : matrix) {
      for (int& value : row) value = random_.between(low, high);
    }
    return matrix;
  }

  size_t reserve(size_t bytes) {
    const size_t start = before_.size();
    before_.resize(start + round_up(bytes, 256));
    after_.resize(before_.size());
    owners_.resize(before_.size() / 256, "an operand");
    return start;
  }

  void put(size_t bit, int bits, u64 value, bool is_result) {
    const size_t size = ceil_div(bits, 8);
    for (Bytes* bytes : {&after_, &before_}) {
      write_number(*bytes, bit / 8, size, read_number(*bytes, bit / 8, size) | value << bit % 8);
      if (is_result) return;
    }
  }

  // Declares registers, and returns them as a vector.
  std::string declare(int count, int bits) {
    body_ += fmt::format(".reg .b{} %v{}_<{}>;\n", bits, ++vectors_, count);
    std::string list;
    for (int i = 0; i < count; ++i) list += fmt::format("{}%v{}_{}", i ? ", " : "{", vectors_, i);
    return list + "}";
  }

  // Registers in which each lane has `count` elements. A source's are loaded at once.
  std::string fragment(const std::string& type, int count, bool is_result,
                       const std::function<int(int lane, int i)>& element) {
    const int bits = bits_in(type);
    const int width = register_bits(type);
    const std::string list = declare(count * bits / width, width);
    for (int r = 0; r < count * bits / width; ++r) {
      const size_t start = reserve(256);
      for (int lane = 0; lane < 32; ++lane) {
        for (int i = 0; i < width / bits; ++i) {
          put((start + lane * 8) * 8 + i * bits, bits,
              encoded(type, element(lane, r * width / bits + i)), is_result);
        }
      }
      if (is_result) {
        stores_ += fmt::format("st.global.b{} [%own+{}], %v{}_{};\n", width, start, vectors_, r);
      } else {
        body_ += fmt::format("ld.global.b{} %v{}_{}, [%own+{}];\n", width, vectors_, r, start);
      }
    }
    return list;
  }

  std::string fragment(const std::string& type, const Matrix& matrix, const Layout& layout,
                       bool is_result = false) {
    return fragment(type, matrix.size() * matrix[0].size() / 32, is_result, [&](int lane, int i) {
      const auto [row, column] = layout(lane, i);
      return matrix[row][column];
    });
  }

  void emit(const std::string& instruction) {
    body_ += instruction + ";\n" + std::exchange(stores_, "");
    std::ranges::replace(owners_, std::string("an operand"), instruction);
  }

  void run() {
    const ptx::Source source{"matrices.ptx",
                             ".version 8.7\n.target sm_90\n.address_size 64\n"
                             ".visible .entry k(.param .u64 buffer) {\n"
                             ".reg .b32 %t;\n.reg .b64 %buffer, %own;\n"
                             "ld.param.u64 %buffer, [buffer];\nmov.u32 %t, %tid.x;\n"
                             "mad.wide.u32 %own, %t, 8, %buffer;\n" +
                                 body_ + "}\n"};
    ASSERT_EQ(ptxas_objections(source), "");
    for (const Engine& engine : all_engines()) {
      const device::Module module(engine.device(), ptx::parse(source));
      const Buffer buffer(engine.device(), before_);
      Bytes arguments;
      append_argument(arguments, 8, buffer.address());
      run_kernel(engine.device(), module, "k", {{1}, {32}}, arguments);
      const Bytes actual = buffer.contents();
      const size_t at = std::ranges::mismatch(after_, actual).in1 - after_.begin();
      EXPECT_EQ(at, after_.size()) << engine << ": " << owners_[at / 256];
    }
  }

  // The manual's formulas, for registers of `per` elements.
  static Layout a_layout(int m, int per) {
    return [=](int lane, int i) -> Place {
      const int column = lane % 4 * per + i % per;
      if (m == 8) return {lane >> 2, column};
      return {(lane >> 2) + (i / per % 2 == 0 ? 0 : 8), column + i / (2 * per) * 4 * per};
    };
  }
  static Layout b_layout(int per) {
    return [=](int lane, int i) {
      return Place{lane % 4 * per + i % per + i / per * 4 * per, lane >> 2};
    };
  }
  static Place c_layout(int lane, int i) {
    return {(lane >> 2) + (i < 2 ? 0 : 8), lane % 4 * 2 + (i & 1)};
  }

  // `held` is what the registers have of `a`.
  void add_mma(const std::string& opcode, const Product& p, const Matrix& a, const Matrix& held,
               const std::string& more) {
    const Matrix b = random_matrix(p.b, p.k, p.n);
    const Matrix c = random_matrix(p.c, p.m, p.n);
    const int per = register_bits(p.a) / bits_in(p.a);
    emit(fmt::format("{}.sync.aligned.{}.row.col.{} {}, {}, {}, {}{}", opcode, p.shape(), p.types(),
                     fragment(p.d, p.of(a, b, c), c_layout, true),
                     fragment(p.a, held, a_layout(p.m, per)), fragment(p.b, b, b_layout(per)),
                     fragment(p.c, c, c_layout), more));
  }

  void add_sparse(const Product& p, int selector, int holders);
  void add_quads(const std::string& d, const std::string& c, bool a_by_row, bool b_by_row);
  void add_wmma(const Product& p, int a_registers, int b_registers, bool by_row);
  std::string in_memory(const std::string& type, const Matrix& matrix, bool by_row, int gap,
                        bool is_result = false);

  Random random_{1};
  std::string body_;
  std::string stores_;
  int vectors_ = 0;
  Bytes before_;
  Bytes after_;
  std::vector<std::string> owners_;  // the instruction that each 256 bytes belong to
};

TEST_F(Matrices, Dense) {
  const std::vector<Product> products = {{16, 8, 8, "f16", "f16", "f16", "f16"},
                                         {16, 8, 16, "f32", "f16", "f16", "f32"},
                                         {16, 8, 16, "f16", "f16", "f16", "f16"},
                                         {16, 8, 8, "f32", "bf16", "bf16", "f32"},
                                         {16, 8, 4, "f32", "tf32", "tf32", "f32"},
                                         {16, 8, 8, "f32", "tf32", "tf32", "f32"},
                                         {16, 8, 32, "f32", "e4m3", "e5m2", "f32"},
                                         {16, 8, 16, "f16", "e5m2", "e4m3", "f16"},
                                         {8, 8, 4, "f64", "f64", "f64", "f64"},
                                         {16, 8, 4, "f64", "f64", "f64", "f64"},
                                         {16, 8, 8, "f64", "f64", "f64", "f64"},
                                         {16, 8, 16, "f64", "f64", "f64", "f64"},
                                         {8, 8, 16, "s32", "s8", "u8", "s32"},
                                         {16, 8, 16, "s32", "u8", "u8", "s32"},
                                         {16, 8, 32, "s32", "u8", "s8", "s32"},
                                         {8, 8, 32, "s32", "u4", "s4", "s32"},
                                         {16, 8, 32, "s32", "s4", "s4", "s32"},
                                         {16, 8, 64, "s32", "s4", "u4", "s32"},
                                         {8, 8, 128, "s32", "b1", "b1", "s32", ".xor.popc"},
                                         {16, 8, 128, "s32", "b1", "b1", "s32", ".and.popc"},
                                         {16, 8, 256, "s32", "b1", "b1", "s32", ".xor.popc"}};
  for (const Product& p : products) {
    const Matrix a = random_matrix(p.a, p.m, p.k);
    add_mma("mma", p, a, a, "");
  }
  run();
}

// Each chunk of a row keeps half of its elements, and has four bits of metadata.
void Matrices::add_sparse(const Product& p, int selector, int holders) {
  const int bits = bits_in(p.a);
  const int chunk = bits == 32 ? 2 : bits == 4 ? 8 : 4;
  const Matrix held = random_matrix(p.a, p.m, p.k / 2);
  Matrix a(p.m, std::vector<int>(p.k));
  std::array<u32, 32> metadata{};
  for (int row = 0; row < p.m; ++row) {
    for (int c = 0; c < p.k / chunk; ++c) {
      const int code = bits == 32 ? random_.one_of({4, 14}) : random_.one_of({4, 8, 9, 12, 13, 14});
      for (int i = 0; i < chunk / 2; ++i) {
        const int place = bits == 32  ? code == 14
                          : bits == 4 ? (code >> i / 2 * 2 & 3) * 2 + i % 2
                                      : code >> i * 2 & 3;
        a[row][c * chunk + place] = held[row][c * chunk / 2 + i];
      }
      const int lane =
          row % 8 * 4 + selector * holders + (bits >= 16 ? c / 4 : c / 8 * 2 + row / 8);
      metadata[lane] |= static_cast<u32>(code)
                        << (bits >= 16 ? row / 8 * 16 + c % 4 * 4 : c % 8 * 4);
    }
  }
  const std::string list = fragment("u32", 1, false, [&](int lane, int) { return metadata[lane]; });
  add_mma("mma.sp::ordered_metadata", p, a, held,
          fmt::format(", {}, {}", list.substr(1, list.size() - 2), selector));
}

TEST_F(Matrices, Sparse) {
  add_sparse({16, 8, 16, "f16", "f16", "f16", "f16"}, 3, 1);
  add_sparse({16, 8, 32, "f32", "bf16", "bf16", "f32"}, 1, 2);
  add_sparse({16, 8, 8, "f32", "tf32", "tf32", "f32"}, 2, 1);
  add_sparse({16, 8, 16, "f32", "tf32", "tf32", "f32"}, 0, 2);
  add_sparse({16, 8, 64, "f32", "e4m3", "e5m2", "f32"}, 0, 4);
  add_sparse({16, 8, 32, "s32", "s8", "u8", "s32"}, 1, 2);
  add_sparse({16, 8, 64, "s32", "u4", "s4", "s32"}, 1, 2);
  add_sparse({16, 8, 128, "s32", "s4", "s4", "s32"}, 0, 4);
  run();
}

// Manual 9.7.14.5.1.
void Matrices::add_quads(const std::string& d_type, const std::string& c_type, bool a_by_row,
                         bool b_by_row) {
  const Product p{8, 8, 4, d_type, "f16", "f16", c_type};
  std::array<Matrix, 4> a, b, c, d;
  for (int quad = 0; quad < 4; ++quad) {
    a[quad] = random_matrix("f16", 8, 4);
    b[quad] = random_matrix("f16", 4, 8);
    c[quad] = random_matrix("f16", 8, 8);
    d[quad] = p.of(a[quad], b[quad], c[quad]);
  }
  const auto high = [](int lane) { return lane < 16 ? 0 : 4; };
  const auto of_a = [&](int lane, int i) {
    const Matrix& own = a[lane % 16 / 4];
    return a_by_row ? own[lane % 4 + high(lane)][i] : own[i + high(lane)][lane % 4];
  };
  const auto of_b = [&](int lane, int i) {
    const Matrix& own = b[lane % 16 / 4];
    return b_by_row ? own[lane % 4][i + high(lane)] : own[i][lane % 4 + high(lane)];
  };
  const auto sums = [&](const std::string& type, const std::array<Matrix, 4>& all, bool is_result) {
    return fragment(type, 8, is_result, [&](int lane, int i) {
      const Matrix& own = all[lane % 16 / 4];
      if (type == "f16") return own[lane % 4 + high(lane)][i];
      return own[(lane & 1) + (i & 2) + high(lane)][(i & 4) + (lane & 2) + (i & 1)];
    });
  };
  emit(fmt::format("mma.sync.aligned.m8n8k4.{}.{}.{} {}, {}, {}, {}", a_by_row ? "row" : "col",
                   b_by_row ? "row" : "col", p.types(), sums(d_type, d, true),
                   fragment("f16", 4, false, of_a), fragment("f16", 4, false, of_b),
                   sums(c_type, c, false)));
}

TEST_F(Matrices, FourAtOnce) {
  add_quads("f16", "f16", true, false);
  add_quads("f32", "f16", false, true);
  add_quads("f32", "f32", true, true);
  add_quads("f16", "f16", false, false);
  run();
}

// The address of a matrix, with `gap` elements between its rows or columns.
std::string Matrices::in_memory(const std::string& type, const Matrix& matrix, bool by_row, int gap,
                                bool is_result) {
  const size_t rows = matrix.size();
  const size_t columns = matrix[0].size();
  const size_t stride = (by_row ? columns : rows) + gap;
  const int bits = bits_in(type);
  const size_t start = reserve((by_row ? rows : columns) * stride * bits / 8);
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      const size_t index = by_row ? row * stride + column : column * stride + row;
      put(start * 8 + index * bits, bits, encoded(type, matrix[row][column]), is_result);
    }
  }
  return fmt::format("[%buffer+{}]{}", start, gap == 0 ? "" : fmt::format(", {}", stride));
}

// A and C lie by row, and B and D by column, or all the other way.
void Matrices::add_wmma(const Product& p, int a_registers, int b_registers, bool by_row) {
  const Matrix a = random_matrix(p.a, p.m, p.k);
  const Matrix b = random_matrix(p.b, p.k, p.n);
  const Matrix c = random_matrix(p.c, p.m, p.n);
  const auto layout = [](bool is_row) { return is_row ? "row" : "col"; };
  const auto registers_for = [&](const std::string& type) {
    return p.m * p.n / 32 * bits_in(type) / register_bits(type);
  };
  const auto load = [&](char name, const std::string& type, const Matrix& matrix, int registers,
                        bool is_row) {
    const std::string list = declare(registers, register_bits(type));
    emit(fmt::format("wmma.load.{}.sync.aligned.{}.{}.{} {}, {}", name, layout(is_row), p.shape(),
                     type, list,
                     in_memory(type, matrix, is_row, name == 'b' ? 256 / bits_in(type) : 0)));
    return list;
  };
  const std::string d = declare(registers_for(p.d), register_bits(p.d));
  emit(fmt::format("wmma.mma{}.sync.aligned.{}.{}.{}.{} {}, {}, {}, {}", p.suffix, layout(by_row),
                   layout(!by_row), p.shape(),
                   p.a == "f16" ? p.d + "." + p.c : fmt::format("{0}.{1}.{1}.{0}", p.d, p.a), d,
                   load('a', p.a, a, a_registers, by_row), load('b', p.b, b, b_registers, !by_row),
                   load('c', p.c, c, registers_for(p.c), by_row)));
  std::string operands = in_memory(p.d, p.of(a, b, c), !by_row, by_row ? 16 : 0, true);
  operands.insert(operands.find(']') + 1, ", " + d);
  emit(fmt::format("wmma.store.d.sync.aligned.{}.{}.global.{} {}", layout(!by_row), p.shape(), p.d,
                   operands));
}

TEST_F(Matrices, ThroughMemory) {
  add_wmma({16, 16, 16, "f32", "f16", "f16", "f32"}, 8, 8, true);
  add_wmma({8, 32, 16, "f16", "f16", "f16", "f32"}, 8, 8, false);
  add_wmma({32, 8, 16, "f32", "f16", "f16", "f16"}, 8, 8, true);
  add_wmma({8, 32, 16, "f32", "bf16", "bf16", "f32"}, 2, 8, true);
  add_wmma({16, 16, 8, "f32", "tf32", "tf32", "f32"}, 4, 4, false);
  add_wmma({8, 8, 4, "f64", "f64", "f64", "f64"}, 1, 1, false);
  add_wmma({32, 8, 16, "s32", "s8", "s8", "s32"}, 4, 1, false);
  add_wmma({16, 16, 16, "s32", "u8", "u8", "s32"}, 2, 2, true);
  add_wmma({8, 8, 32, "s32", "s4", "s4", "s32"}, 1, 1, true);
  add_wmma({8, 8, 128, "s32", "b1", "b1", "s32", ".xor.popc"}, 1, 1, true);
  run();
}

}  // namespace
}  // namespace softwarp::test
