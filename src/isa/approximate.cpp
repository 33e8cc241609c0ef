// The `.approx` instructions (manual 9.7.3). They use only IEEE 754's basic operations, unfused,
// so every CPU and SIMD level gives the same bits. The polynomials are Taylor series.
#include <numbers>

#include "isa/floats.h"

namespace softwarp::isa {
namespace {

template <class T, class... Rest>
T polynomial(T x, f64 constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return static_cast<T>(constant);
  } else {
    return static_cast<T>(constant) + x * polynomial(x, rest...);
  }
}

// A NaN passes through.
template <class T>
T clamp(T value, T low, T high) {
  value = value < low ? low : value;
  return value > high ? high : value;
}

// Adding this leaves the nearest integer in the low bits of the significand.
template <class T>
constexpr T kRounder = T{1.5} * (u64{1} << (std::numeric_limits<T>::digits - 1));

f32 power_of_two(i32 exponent) { return from_cell<f32>(static_cast<u32>(exponent + 127) << 23); }

f32 exp2(f32 x) {
  x = clamp(x, -160.0F, 130.0F);
  const f32 shifted = x + kRounder<f32>;
  const i32 whole = static_cast<i16>(to_cell(shifted));
  const f32 power = polynomial(x - (shifted - kRounder<f32>), 1.0, 0.6931471805599453,
                               0.2402265069591007, 0.05550410866482158, 0.009618129107628477,
                               0.0013333558146428443, 0.00015403530393381608, 1.525273380405984e-5);
  // In two steps, since neither end of the range is a normal power of two.
  return power * power_of_two(whole >> 1) * power_of_two(whole - (whole >> 1));
}

// x = m * 2^e with m near 1, and ln m = 2 artanh((m - 1) / (m + 1)).
f32 log2(f32 x) {
  constexpr u32 kSqrtHalf = 0x3f3504f3;
  const bool is_subnormal = x < std::numeric_limits<f32>::min();
  const u32 bits = to_cell(is_subnormal ? x * 0x1p24F : x);
  const i32 exponent = static_cast<i32>(bits - kSqrtHalf) >> 23;
  const f64 m = from_cell<f32>(bits - (static_cast<u32>(exponent) << 23));
  const f64 s = (m - 1) / (m + 1);
  const f64 series = s * polynomial(s * s, 1.0, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11);
  const auto result =
      static_cast<f32>((exponent - (is_subnormal ? 24 : 0)) + 2 * std::numbers::log2e * series);
  constexpr f32 kInfinity = std::numeric_limits<f32>::infinity();
  const f32 at_the_ends = x == 0 ? -kInfinity : x > 0 ? kInfinity : kCanonicalNan<f32>;
  return (x > 0) & (x < kInfinity) ? result : at_the_ends;
}

f32 sine(f64 x) {
  const f64 shifted = x * std::numbers::inv_pi + kRounder<f64>;
  const f64 r = clamp(x - (shifted - kRounder<f64>)*std::numbers::pi, -1.6, 1.6);
  const f64 result = r * polynomial(r * r, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880,
                                    -1.0 / 39916800, 1.0 / 6227020800);
  const u64 odd_half_turn = to_cell(shifted) << 63;
  return static_cast<f32>(from_cell<f64>(to_cell(result) ^ odd_half_turn));
}

f32 hyperbolic_tangent(f32 x) {
  const f32 e = exp2(clamp(x, -20.0F, 20.0F) * (2 * std::numbers::log2e_v<f32>));
  const f32 near_zero = x * polynomial(x * x, 1.0, -1.0 / 3, 2.0 / 15);
  return std::fabs(x) < 0.1F ? near_zero : (e - 1) / (e + 1);
}

// The f64 forms that look at, and produce, only the upper word.
f64 upper_word(f64 value) {
  const u64 bits = to_cell(std::isnan(value) ? kCanonicalNan<f64> : value);
  const bool is_subnormal = std::fabs(value) < std::numeric_limits<f64>::min();
  return from_cell<f64>(bits & (is_subnormal ? kSignBit<f64> : ~u64{0} << 32));
}

}  // namespace

// The divisor's reciprocal is taken to be zero where it would be subnormal.
HANDLER(FDivApprox) {
  return floatwise(instruction, [](f32 a, f32 b) {
    return std::fabs(b) > 0x1p126F ? a * std::copysign(0.0F, b) : a / b;
  });
}

HANDLER(Rsqrt) {
  return for_float(instruction.type(), [&]<class T>(T) {
    return floatwise(instruction, [](T a) { return 1 / std::sqrt(a); });
  });
}

HANDLER(RcpGross) {
  return lanewise([](f64 a) { return upper_word(1 / upper_word(a)); });
}

HANDLER(RsqrtGross) {
  return lanewise([](f64 a) { return upper_word(1 / std::sqrt(upper_word(a))); });
}

HANDLER(Sin) {
  return floatwise(instruction, [](f32 a) { return sine(a); });
}

HANDLER(Cos) {
  return floatwise(instruction, [](f32 a) { return sine(a + std::numbers::pi / 2); });
}

HANDLER(Lg2) {
  return floatwise(instruction, [](f32 a) { return log2(a); });
}

HANDLER(Ex2) {
  return floatwise(instruction, [](f32 a) { return exp2(a); });
}

HANDLER(Tanh) {
  return lanewise([](f32 a) { return hyperbolic_tangent(a); });
}

}  // namespace softwarp::isa
