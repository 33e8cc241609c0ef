// The approximate instructions stay within the bounds of manual 9.7.3.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <numbers>

#include "rounding/sweep.h"
#include "support/random.h"

namespace softwarp::test {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();

struct Approximation {
  std::string_view name;
  unsigned sources;
  int (*exact)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr);

  // The largest absolute error, given the last source and the exact result.
  double (*bound)(double last, double exact);
};

double ulp(double exact) { return std::ldexp(1.0, std::max(std::ilogb(exact), -126) - 23); }

double sine_bound(double angle, double /*exact*/) {
  if (std::abs(angle) <= 2 * std::numbers::pi) return std::exp2(-20.5);
  return std::abs(angle) <= 100 * std::numbers::pi ? std::exp2(-14.7) : kUnbounded;
}

template <int (*function)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t)>
int unary(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr /*b*/) {
  return function(result, a, MPFR_RNDN);
}

int quotient(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr b) {
  return mpfr_div(result, a, b, MPFR_RNDN);
}

int reciprocal(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr /*b*/) {
  return mpfr_ui_div(result, 1, a, MPFR_RNDN);
}

// Unlike mpfr_rec_sqrt, this gives -inf for -0.
int reciprocal_root(mpfr_ptr result, mpfr_srcptr a, mpfr_srcptr /*b*/) {
  mpfr_sqrt(result, a, MPFR_RNDN);
  return mpfr_ui_div(result, 1, result, MPFR_RNDN);
}

const std::array<Approximation, 10> kSinglePrecision = {{
    {"div.approx", 2, quotient,
     [](double b, double exact) {
       return std::abs(b) >= 0x1p-126 && std::abs(b) <= 0x1p126 ? 2 * ulp(exact) : kUnbounded;
     }},
    {"div.full", 2, quotient, [](double, double exact) { return 2 * ulp(exact); }},
    {"rcp.approx", 1, reciprocal, [](double, double exact) { return ulp(exact); }},
    {"sqrt.approx", 1, unary<mpfr_sqrt>, [](double, double exact) { return exact * 0x1p-23; }},
    {"rsqrt.approx", 1, reciprocal_root,
     [](double, double exact) { return std::abs(exact) * std::exp2(-22.9); }},
    {"sin.approx", 1, unary<mpfr_sin>, sine_bound},
    {"cos.approx", 1, unary<mpfr_cos>, sine_bound},
    {"lg2.approx", 1, unary<mpfr_log2>,
     [](double a, double exact) { return (a > 0.5 && a < 2 ? 1 : std::abs(exact)) * 0x1p-22; }},
    // Two places from the correctly rounded result.
    {"ex2.approx", 1, unary<mpfr_exp2>, [](double, double exact) { return 2.5 * ulp(exact); }},
    {"tanh.approx", 1, unary<mpfr_tanh>,
     [](double, double exact) { return std::abs(exact) * 0x1p-11; }},
}};

// Whether some number within the bound is represented by `result`.
bool is_close(const Format& format, bool flushes, u64 result, double exact, double bound) {
  const double actual = Real(format, result).to_double();
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual);
  if (std::isinf(exact)) return actual == exact;
  if (flushes && format.flushed(result) != result) return false;
  if (std::abs(actual - exact) <= bound) return true;
  if (std::signbit(actual) != std::signbit(exact)) return false;
  if (std::isinf(actual)) {
    return std::abs(exact) + bound > Real(format, format.infinity() - 1).to_double();
  }
  return flushes && actual == 0 &&
         std::abs(exact) - bound < Real(format, format.smallest_normal()).to_double();
}

// `used_bits` are those of a source that count, and of the result that may be set.
Subject subject(const Approximation& approximation, const Format& format, bool flushes,
                u64 used_bits = ~u64{0}) {
  const auto judge = [=](const Row& row, u64 result) -> std::string {
    const auto source = [&](u64 bits) {
      return flushes ? format.flushed(bits & used_bits) : bits & used_bits;
    };
    if ((result & ~used_bits) != 0) return "its low word should be zero";
    // The manual does not say whether a NaN in the ignored bits counts.
    if (format.is_nan(row[0]) && !format.is_nan(source(row[0]))) return "";
    const Real a(format, source(row[0]));
    const Real last(format, source(row[approximation.sources - 1]));
    Real exact;
    approximation.exact(exact.get(), a.get(), last.get());
    const double bound = approximation.bound(last.to_double(), exact.to_double());
    if (bound == kUnbounded && std::isfinite(exact.to_double())) return "";
    if (bound == kUnbounded && approximation.sources == 2) return "";
    if (is_close(format, flushes, result, exact.to_double(), bound)) return "";
    return fmt::format("should be within {} of {}", bound, exact.to_double());
  };
  return {fmt::format("{}{}.{}", approximation.name, flushes ? ".ftz" : "", format.name),
          approximation.sources, format, judge};
}

// Evenly spread over the ranges in which the functions are mostly used.
void add_ordinary_rows(std::vector<Row>& rows) {
  constexpr int kRowsPerRange = 1000;
  constexpr int kSteps = 1 << 24;
  Random random(1);
  for (const float range : {2.0F, 6.3F, 150.0F, 314.0F}) {
    for (int i = 0; i < kRowsPerRange; ++i) {
      const float value = range * static_cast<float>(random.between(-kSteps, kSteps)) / kSteps;
      rows.push_back({std::bit_cast<u32>(value)});
    }
  }
}

TEST(Approximations, SinglePrecision) {
  for (const unsigned sources : {1, 2}) {
    std::vector<Subject> subjects;
    for (const Approximation& approximation : kSinglePrecision) {
      if (approximation.sources != sources) continue;
      subjects.push_back(subject(approximation, kF32, false));
      if (approximation.name != "tanh.approx")
        subjects.push_back(subject(approximation, kF32, true));
    }
    std::vector<Row> rows = operand_rows(kF32, sources);
    if (sources == 1) add_ordinary_rows(rows);
    sweep(kF32, rows, subjects);
  }
}

// The manual gives no bounds here. These allow two places of the 21 or 53 bits that are computed.
TEST(Approximations, DoublePrecision) {
  constexpr u64 kHighWord = ~low_bits(32);
  const auto gross = [](double, double exact) { return std::abs(exact) * 0x1p-19; };
  const auto fine = [](double, double exact) { return std::abs(exact) * 0x1p-51; };
  sweep(kF64, operand_rows(kF64, 1),
        {subject({"rcp.approx", 1, reciprocal, gross}, kF64, true, kHighWord),
         subject({"rsqrt.approx", 1, reciprocal_root, gross}, kF64, true, kHighWord),
         subject({"rsqrt.approx", 1, reciprocal_root, fine}, kF64, false)});
}

}  // namespace
}  // namespace softwarp::test
