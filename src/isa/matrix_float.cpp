// Dense `mma` and `wmma.mma` in f32, as a CPU multiplies matrices: eight rows of sums stay in
// vectors, and each step of k adds a row of B to them, times one element of A.
//
// A row here has its even columns first and then its odd ones, since that is how four lanes hold
// it; see layout.h. So A and C need no rearranging.
#include "isa/fragment.h"

namespace softwarp::isa {
namespace {

constexpr unsigned kSide = 8;  // of a tile
constexpr unsigned kQuad = 4;
constexpr unsigned kMostElements = 16;  // of a fragment, in one lane

using Row [[gnu::vector_size(kSide * sizeof(f32))]] = f32;

// What the handler needs of the layouts, small enough for Operation::setting.
struct Sizes {
  u32 tiles_down : 4;
  u32 tiles_across : 4;
  u32 tiles_deep : 4;
  u32 a_registers : 4;
  u32 b_registers : 4;
  u32 factors : 6;  // these two are Types
  u32 addends : 6;
};

// rows[s] becomes the row of B that lane s of each quad holds.
void rows_of(const Lanes<f32>& element, Row* rows) {
  Row in[kQuad];
  for (unsigned i = 0; i < kQuad; ++i) std::memcpy(&in[i], &element[i * kSide], sizeof(Row));
  const Row low[] = {__builtin_shufflevector(in[0], in[1], 0, 8, 1, 9, 4, 12, 5, 13),
                     __builtin_shufflevector(in[2], in[3], 0, 8, 1, 9, 4, 12, 5, 13)};
  const Row high[] = {__builtin_shufflevector(in[0], in[1], 2, 10, 3, 11, 6, 14, 7, 15),
                      __builtin_shufflevector(in[2], in[3], 2, 10, 3, 11, 6, 14, 7, 15)};
  rows[0] = __builtin_shufflevector(low[0], low[1], 0, 1, 8, 9, 4, 5, 12, 13);
  rows[1] = __builtin_shufflevector(low[0], low[1], 2, 3, 10, 11, 6, 7, 14, 15);
  rows[2] = __builtin_shufflevector(high[0], high[1], 0, 1, 8, 9, 4, 5, 12, 13);
  rows[3] = __builtin_shufflevector(high[0], high[1], 2, 3, 10, 11, 6, 7, 14, 15);
}

// Two rows at a time, to move whole vectors.
void swap_halves(const Row& a, const Row& b, Row& lows, Row& highs) {
  const Row low = __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11);
  highs = __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15);
  lows = low;
}

struct Operands {
  alignas(Row) Lanes<f32> a[kMostElements];
  Row b[kMostElements][kQuad];
  alignas(Row) Lanes<f32> c[kSide];
};

void add_to_tile(Operands& operands, const Sizes& sizes, unsigned run, unsigned down,
                 unsigned across) {
  const unsigned tile = across * sizes.tiles_down + down;
  auto* evens = reinterpret_cast<Row*>(&operands.c[2 * tile]);
  auto* odds = reinterpret_cast<Row*>(&operands.c[2 * tile + 1]);
  Row sums[kSide];
  for (unsigned i = 0; i < kQuad; ++i) swap_halves(evens[i], odds[i], sums[2 * i], sums[2 * i + 1]);
  for (unsigned deep = 0; deep < sizes.tiles_deep; ++deep) {
    const Lanes<f32>* a = &operands.a[(deep * sizes.tiles_down + down) * run];
    const Row(*b)[kQuad] = &operands.b[(deep * sizes.tiles_across + across) * run];
    for (unsigned lane = 0; lane < kQuad; ++lane) {
      for (unsigned i = 0; i < run; ++i) {
#pragma GCC unroll 8
        for (unsigned row = 0; row < kSide; ++row)
          sums[row] += a[i][row * kQuad + lane] * b[i][lane];
      }
    }
  }
  for (unsigned i = 0; i < kQuad; ++i) swap_halves(sums[2 * i], sums[2 * i + 1], evens[i], odds[i]);
}

void multiply(const Step& step) {
  const auto sizes = std::bit_cast<Sizes>(step.operation.setting);
  const unsigned run = 32 / ptx::bits_of(static_cast<Type>(sizes.factors));
  Operands operands;
  for (unsigned i = 0; i < sizes.tiles_down * sizes.tiles_deep * run; ++i) {
    read_elements<f32>(step, 0, static_cast<Type>(sizes.factors), i, operands.a[i]);
  }
  const Type of_b = step.instruction().types[2] == Type::None ? static_cast<Type>(sizes.factors)
                                                              : step.instruction().types[2];
  for (unsigned i = 0; i < sizes.tiles_across * sizes.tiles_deep * run; ++i) {
    Lanes<f32> element;
    read_elements<f32>(step, sizes.a_registers, of_b, i, element);
    rows_of(element, operands.b[i]);
  }
  for (unsigned i = 0; i < 2U * sizes.tiles_down * sizes.tiles_across; ++i) {
    read_elements<f32>(step, sizes.a_registers + sizes.b_registers,
                       static_cast<Type>(sizes.addends), i, operands.c[i]);
  }
  for (unsigned across = 0; across < sizes.tiles_across; ++across) {
    for (unsigned down = 0; down < sizes.tiles_down; ++down)
      add_to_tile(operands, sizes, run, down, across);
  }
  write_fragment<f32>(step, [&](unsigned index) -> const Lanes<f32>& { return operands.c[index]; });
}

}  // namespace

Handlers choose_float_product(const flow::Instruction& instruction) {
  static_assert(ptx::kTypes.size() <= 64);
  const Layout a(Matrix::A, instruction);
  const Layout b(Matrix::B, instruction);
  const Sizes sizes{a.rows / kSide,
                    b.rows / kSide,
                    a.columns / (kQuad * a.run),
                    a.registers,
                    b.registers,
                    static_cast<u32>(a.element),
                    static_cast<u32>(Layout(Matrix::C, instruction).element)};
  return warpwise([](const Step& step) { multiply(step); }).with_setting(std::bit_cast<u32>(sizes));
}

}  // namespace softwarp::isa
