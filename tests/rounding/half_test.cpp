// Half-precision arithmetic against MPFR. Manual 9.7.4.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "rounding/sweep.h"

namespace softwarp::test {
namespace {

using Compute = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

Subject half_subject(const std::string& words, unsigned sources, const Format& format,
                     Compute compute) {
  const auto has = [&](const char* word) { return words.find(word) != std::string::npos; };
  const auto reference = [=, ftz = has(".ftz"), sat = has(".sat"),
                          relu = has(".relu")](const Row& row) {
    const auto flush = [&](u64 value) { return ftz ? format.flushed(value) : value; };
    const Real a(format, flush(row[0]));
    const Real b(format, flush(row[1]));
    const Real c(format, flush(row[2]));
    const u64 result = flush(rounded(format, MPFR_RNDN, [&](mpfr_ptr d, mpfr_rnd_t r) {
      return compute(d, a.get(), b.get(), c.get(), r);
    }));
    if (relu && !format.is_nan(result) && result >= format.sign_bit()) return u64{0};
    return sat ? format.saturated(result) : result;
  };
  return exact_subject(fmt::format("{}.{}", words, format.name), sources, format, reference);
}

void sweep_halves(const Format& format, const std::vector<std::string>& flags) {
  std::vector<Subject> binary;
  std::vector<Subject> ternary = {half_subject("fma.rn.relu", 3, format, mpfr_fma)};
  for (const std::string& flag : flags) {
    const auto add = [&](const char* name, Compute compute) {
      binary.push_back(half_subject(name + flag, 2, format, compute));
    };
    add("add", [](auto d, auto a, auto b, auto, auto r) { return mpfr_add(d, a, b, r); });
    add("sub", [](auto d, auto a, auto b, auto, auto r) { return mpfr_sub(d, a, b, r); });
    add("mul", [](auto d, auto a, auto b, auto, auto r) { return mpfr_mul(d, a, b, r); });
    ternary.push_back(half_subject("fma.rn" + flag, 3, format, mpfr_fma));
  }
  sweep(format, operand_rows(format, 2), binary);
  sweep(format, operand_rows(format, 3), ternary);

  // Rounding the exact value is within the manual's bounds, and is what softwarp promises.
  sweep(format, operand_rows(format, 1),
        {half_subject("tanh.approx", 1, format,
                      [](auto d, auto a, auto, auto, auto r) { return mpfr_tanh(d, a, r); }),
         half_subject(format == kF16 ? "ex2.approx" : "ex2.approx.ftz", 1, format,
                      [](auto d, auto a, auto, auto, auto r) { return mpfr_exp2(d, a, r); })});
}

TEST(Rounding, HalfPrecisionArithmetic) { sweep_halves(kF16, {"", ".ftz", ".sat", ".ftz.sat"}); }
TEST(Rounding, BfloatArithmetic) { sweep_halves(kBF16, {""}); }

}  // namespace
}  // namespace softwarp::test
