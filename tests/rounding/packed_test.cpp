// Instructions on pairs and on narrow formats, and atomic sums, against MPFR.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "rounding/sweep.h"

namespace softwarp::test {
namespace {

constexpr Format kByte{"u8", 8};
constexpr Format kTF32{"tf32", 19, 11};
constexpr Format kE5M2{"e5m2", 8, 3};

// e4m3 has no infinities, but its numbers times 2^-8 have the same codes in this format.
constexpr Format kScaledE4M3{"e4m3", 9, 4};
constexpr int kE4M3Scale = 8;

bool has(const std::string& words, const char* word) {
  return (words + ".").find(fmt::format(".{}.", word)) != std::string::npos;
}

mpfr_rnd_t rounding_in(const std::string& words) {
  if (has(words, "rz")) return MPFR_RNDZ;
  if (has(words, "rm")) return MPFR_RNDD;
  return has(words, "rp") ? MPFR_RNDU : MPFR_RNDN;
}

u64 narrowed(const Format& to, mpfr_rnd_t rounding, const Real& value, int scale = 0) {
  return rounded(to, rounding,
                 [&](mpfr_ptr d, mpfr_rnd_t r) { return mpfr_mul_2si(d, value.get(), scale, r); });
}

// A tie is exact with one more bit.
u64 narrowed_with_ties_away(const Format& to, const Real& value) {
  const Format finer{"", to.bits + 1, to.precision + 1};
  const bool may_tie = narrowed(finer, MPFR_RNDZ, value) == narrowed(finer, MPFR_RNDA, value);
  return narrowed(to, may_tie ? MPFR_RNDA : MPFR_RNDN, value);
}

// Manual 9.7.9.21.
u64 converted(const std::string& words, const Format& to, const Real& value, int scale = 0) {
  const u64 bits = has(words, "rna") ? narrowed_with_ties_away(to, value)
                                     : narrowed(to, rounding_in(words), value, scale);
  if (to.is_nan(bits)) return bits;
  if (has(words, "relu") && bits >= to.sign_bit()) return 0;
  return has(words, "satfinite") && to.magnitude(bits) == to.infinity() ? bits - 1 : bits;
}

u64 converted_to_fp8(const std::string& words, const Format& to, const Real& value) {
  if (to == kE5M2) return converted(words, to, value);
  const u64 bits = converted(words, to, value, -kE4M3Scale);
  if (to.is_nan(bits)) return 0x7f;
  return (bits >= to.sign_bit() ? 0x80 : 0) | std::min<u64>(to.magnitude(bits), 0x7e);
}

u64 widened_fp8(const std::string& words, const Format& from, u64 bits) {
  if (from == kE5M2) return converted(words, kF16, Real(from, bits));
  if ((bits & 0x7f) == 0x7f) return kF16.sign_bit() - 1;
  return converted(words, kF16, Real(from, (bits & 0x80) << 1 | (bits & 0x7f)), kE4M3Scale);
}

// An instruction on pairs, of which `half` has the subject's sources and result. The other half of
// each source is another operand of the row.
Subject on_half(Subject subject, unsigned half, unsigned source_bits, bool packs_sources = true) {
  const auto pair = [&](const std::string& own, const std::string& other) {
    return half == 0 ? fmt::format("{}, {}", own, other) : fmt::format("{}, {}", other, own);
  };
  std::string operands;
  for (unsigned i = 0; i < subject.sources; ++i) {
    const std::string both = pair(fmt::format("%in{}", i), fmt::format("%in{}", (i + 1) % 3));
    if (packs_sources) {
      subject.code += fmt::format(".reg .b{0} %pair{1}; mov.b{0} %pair{1}, {{{2}}};\n",
                                  2 * source_bits, i, both);
      operands += fmt::format(", %pair{}", i);
    } else {
      operands += half == 0 ? ", %in1, %in0" : ", %in0, %in1";
    }
  }
  subject.code +=
      fmt::format(".reg .b{0} %both; {1} %both{2}; mov.b{0} {{{3}}}, %both;",
                  2 * subject.result.bits, subject.spelling, operands, pair("%out", "_"));
  return subject;
}

// Every value of up to six bits in the range of the 8-bit formats, and both its neighbours.
std::vector<Row> rows_with_coarse_values(const Format& format) {
  std::vector<Row> rows = operand_rows(format, 1);
  const u64 step = format.smallest_normal() >> 5;
  const u64 first = std::max(format.bias() - 19, 0) * format.smallest_normal() + step;
  const u64 last = (format.bias() + 16) * format.smallest_normal();
  for (u64 value = first; value <= last; value += step) {
    const u64 sign = value / step % 3 == 0 ? format.sign_bit() : 0;
    for (const u64 bits : {value - 1, value, value + 1}) rows.push_back({sign | bits, value});
  }
  return rows;
}

void add_fp8_conversions(std::vector<Subject>& subjects, const Format& from) {
  for (const Format& to : {kScaledE4M3, kE5M2}) {
    for (const std::string words : {"cvt.rn.satfinite", "cvt.rn.satfinite.relu"}) {
      const Subject subject = exact_subject(
          fmt::format("{}.{}x2.{}", words, to.name, from == kF16 ? "f16x2" : "f32"), 1, kByte,
          [=](const Row& row) { return converted_to_fp8(words, to, Real(from, row[0])); });
      for (const unsigned half : {0, 1}) {
        subjects.push_back(on_half(subject, half, from.bits, from == kF16));
      }
    }
  }
}

TEST(Rounding, ClampingConversionsFromSinglePrecision) {
  std::vector<Subject> subjects;
  const auto add_tf32 = [&](const std::string& words) {
    subjects.push_back(exact_subject(words + ".tf32.f32", 1, kF32, [=](const Row& row) {
      return converted(words, kTF32, Real(kF32, row[0])) << (kF32.bits - kTF32.bits);
    }));
  };
  add_tf32("cvt.rna");
  add_tf32("cvt.rna.satfinite");
  unsigned half = 0;
  for (const char* flags : {"", ".relu", ".satfinite", ".relu.satfinite"}) {
    for (const char* rounding : {"rn", "rz"}) {
      const std::string words = fmt::format("cvt.{}{}", rounding, flags);
      add_tf32(words);
      half ^= 1;
      for (const Format& to : {kF16, kBF16}) {
        const auto reference = [=](const Row& row) {
          return converted(words, to, Real(kF32, row[0]));
        };
        const std::string start = fmt::format("{}.{}", words, to.name);
        subjects.push_back(exact_subject(start + ".f32", 1, to, reference));
        subjects.push_back(on_half(exact_subject(start + "x2.f32", 1, to, reference),
                                   to == kF16 ? half : 1 - half, 32, false));
      }
    }
  }
  add_fp8_conversions(subjects, kF32);
  sweep(kF32, rows_with_coarse_values(kF32), subjects);
}

TEST(Rounding, ConversionsBetweenHalvesAndBytes) {
  std::vector<Subject> subjects;
  add_fp8_conversions(subjects, kF16);
  sweep(kF16, rows_with_coarse_values(kF16), subjects);

  subjects.clear();
  for (const Format& from : {kScaledE4M3, kE5M2}) {
    for (const std::string words : {"cvt.rn", "cvt.rn.relu"}) {
      const Subject subject =
          exact_subject(fmt::format("{}.f16x2.{}x2", words, from.name), 1, kF16,
                        [=](const Row& row) { return widened_fp8(words, from, row[0]); });
      for (const unsigned half : {0, 1}) subjects.push_back(on_half(subject, half, 8));
    }
  }
  std::vector<Row> rows(256);
  for (u64 bits = 0; bits < rows.size(); ++bits) rows[bits] = {bits, 255 - bits};
  sweep(kByte, rows, subjects);
}

// `words` start with add, sub, mul or fma.
u64 computed(const std::string& words, const Format& format, const Row& row) {
  const auto flush = [&](u64 bits) { return has(words, "ftz") ? format.flushed(bits) : bits; };
  const Real a(format, flush(row[0]));
  const Real b(format, flush(row[1]));
  const Real c(format, flush(row[2]));
  const u64 bits = flush(rounded(format, rounding_in(words), [&](mpfr_ptr d, mpfr_rnd_t r) {
    if (words.starts_with("fma")) return mpfr_fma(d, a.get(), b.get(), c.get(), r);
    if (words.starts_with("mul")) return mpfr_mul(d, a.get(), b.get(), r);
    return (words.starts_with("add") ? mpfr_add : mpfr_sub)(d, a.get(), b.get(), r);
  }));
  return has(words, "sat") ? format.saturated(bits) : bits;
}

void sweep_pairs(const Format& format, const std::vector<std::string>& modifiers) {
  std::array<std::vector<Subject>, 4> by_sources;
  unsigned half = 0;
  for (const std::string& modifier : modifiers) {
    half ^= 1;
    for (const std::string name : {"add", "sub", "mul", "fma"}) {
      const std::string words = name + modifier;
      const unsigned sources = name == "fma" ? 3 : 2;
      by_sources[sources].push_back(
          on_half(exact_subject(fmt::format("{}.{}x2", words, format.name), sources, format,
                                [=](const Row& row) { return computed(words, format, row); }),
                  half, format.bits));
    }
  }
  for (const unsigned sources : {2, 3}) {
    sweep(format, operand_rows(format, sources), by_sources[sources]);
  }
}

TEST(Rounding, ArithmeticOnPairs) {
  sweep_pairs(kF16, {".rn", ".rn.ftz", ".rn.sat", ".rn"});
  sweep_pairs(kBF16, {".rn", ".rn"});
  sweep_pairs(kF32, {".rn", ".rz", ".rm", ".rp", ".rp.ftz", ".rn.ftz"});
}

// Manual 9.7.5. All sources but the last are first cut down to the narrow format.
Subject mixed(const std::string& words, unsigned sources, const Format& narrow) {
  Subject subject =
      exact_subject(fmt::format("{}.f32.{}", words, narrow.name), sources, kF32, [=](Row row) {
        for (unsigned i = 0; i + 1 < sources; ++i) {
          const Real cut(narrow, narrowed(narrow, MPFR_RNDZ, Real(kF32, row[i])));
          row[i] = narrowed(kF32, MPFR_RNDN, cut);
        }
        return computed(words, kF32, row);
      });
  subject.code = fmt::format(
      ".reg .b16 %h<2>; cvt.rz.{0}.f32 %h0, %in0; cvt.rz.{0}.f32 %h1, %in1; {1} %out, {2};",
      narrow.name, subject.spelling, sources == 2 ? "%h0, %in1" : "%h0, %h1, %in2");
  return subject;
}

TEST(Rounding, MixedPrecisionArithmetic) {
  std::vector<Subject> binary;
  std::vector<Subject> ternary;
  for (const Format& narrow : {kF16, kBF16}) {
    for (const std::string modifier : {".rn", ".rz", ".rm", ".rp", ".rn.sat"}) {
      binary.push_back(mixed("add" + modifier, 2, narrow));
      binary.push_back(mixed("sub" + modifier, 2, narrow));
      ternary.push_back(mixed("fma" + modifier, 3, narrow));
    }
  }
  sweep(kF32, operand_rows(kF32, 2), binary);
  sweep(kF32, operand_rows(kF32, 3), ternary);
}

// Manual 9.7.13.5: single precision is flushed, but only in global memory.
Subject atomic_sum(const Format& format, const std::string& space) {
  const std::string words = format == kF32 && space == "global" ? "add.ftz" : "add";
  Subject subject = exact_subject(
      fmt::format("atom.{}.add{}.{}", space, format.bits == 16 ? ".noftz" : "", format.name), 2,
      format, [=](const Row& row) { return computed(words, format, row); });
  if (space == "shared") {
    subject.code =
        ".shared .b64 cells[32]; mov.u32 %lane, %laneid; mov.u64 %cell, cells;\n"
        "mad.wide.u32 %cell, %lane, 8, %cell;\n";
  }
  subject.code +=
      fmt::format("st.{0}.b{1} [%cell], %in0; {2} %out, [%cell], %in1; ld.{0}.b{1} %out, [%cell];",
                  space, format.bits, subject.spelling);
  return subject;
}

TEST(Rounding, AtomicSums) {
  for (const Format& format : {kF16, kBF16, kF32, kF64}) {
    sweep(format, operand_rows(format, 2),
          {atomic_sum(format, "global"), atomic_sum(format, "shared")});
  }
}

}  // namespace
}  // namespace softwarp::test
