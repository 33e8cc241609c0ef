#include "rounding/operands.h"

#include "support/random.h"

namespace softwarp::test {
namespace {

constexpr size_t kRandomRows = 1200;

// Long runs of zeros and ones put results on ties, or just beside them.
u64 patterned_bits(Random& random, unsigned width) {
  const u64 noise = random.bits();
  const unsigned cut = random.below(width);
  const u64 tie = (noise << 1 | 1) << cut;
  const u64 few = u64{1} << cut | u64{1} << random.below(width);
  return random.one_of({noise, noise, tie, tie + 1, tie - 1, few, ~few}) & low_bits(width);
}

u64 real_with_exponent(Random& random, const Format& format, int exponent) {
  const u64 field = std::clamp(exponent + format.bias(), 0, 2 * format.bias());
  const u64 sign = random.percent(50) ? format.sign_bit() : 0;
  return sign | field * format.smallest_normal() | patterned_bits(random, format.precision - 1);
}

u64 random_value(Random& random, const Format& format) {
  if (format.is_integer()) {
    const u64 magnitude = patterned_bits(random, random.between(1, static_cast<int>(format.bits)));
    return (random.percent(30) ? -magnitude : magnitude) & low_bits(format.bits);
  }
  // Near 1, near the limits of each integer and floating-point type, or anywhere.
  const int bias = format.bias();
  const int centre = random.one_of(
      {0,   0,   0,    7,    15,   23,   31,    52,       63,        -14,
       -24, 127, -126, -133, -149, bias, -bias, bias / 2, -bias / 2, random.between(-bias, bias)});
  return real_with_exponent(random, format, centre + random.between(-2, 2));
}

std::vector<u64> edge_values(const Format& format) {
  const u64 sign = format.sign_bit();
  if (format.is_integer()) return {0, 1, 2, sign - 1, sign, sign + 1, low_bits(format.bits)};
  const u64 normal = format.smallest_normal();
  const u64 one = format.one();
  const u64 infinity = format.infinity();
  std::vector<u64> values = {infinity + 1, low_bits(format.bits)};
  for (const u64 magnitude : {u64{0}, u64{1}, normal - 1, normal, one - normal, one - 1, one,
                              one + 1, one + normal * 3 / 2, infinity - 1, infinity}) {
    values.push_back(magnitude);
    values.push_back(magnitude | sign);
  }
  return values;
}

// Either side of each power of two that is the limit of some type.
void add_powers_of_two(std::vector<Row>& rows, const Format& format) {
  for (const int exponent : {-150, -149, -126, -25, -24, -14, 7, 8, 15, 16, 31, 32, 63, 64, 128}) {
    if (format.is_integer() || std::abs(exponent) >= format.bias()) continue;
    const u64 power = (exponent + format.bias()) * format.smallest_normal();
    for (const u64 magnitude : {power - 1, power, power + 1}) {
      rows.push_back({magnitude});
      rows.push_back({magnitude | format.sign_bit()});
    }
  }
}

Row random_row(Random& random, const Format& format, unsigned sources) {
  Row row = {random_value(random, format), random_value(random, format),
             random_value(random, format)};
  if (sources == 1 || random.percent(40)) return row;

  // Addends that overlap, so that they cancel or just decide the rounding.
  const auto exponent = [&](u64 value) {
    return static_cast<int>(format.magnitude(value) / format.smallest_normal()) - format.bias();
  };
  const int reach = 2 * format.precision + 2;
  const int gap = random.one_of({0, 1, format.precision, random.between(-reach, reach)});
  const int other = exponent(row[0]) + (sources == 3 ? exponent(row[1]) : 0);
  row[sources - 1] = real_with_exponent(random, format, other - gap);
  if (sources == 3 && random.percent(25)) {
    row[2] =
        format.sign_bit() ^ rounded(format, MPFR_RNDN, [&](mpfr_ptr result, mpfr_rnd_t mode) {
          return mpfr_mul(result, Real(format, row[0]).get(), Real(format, row[1]).get(), mode);
        });
  }
  return row;
}

}  // namespace

std::vector<Row> operand_rows(const Format& format, unsigned sources) {
  Random random(format.bits + format.precision + sources);
  const std::vector<u64> edges = edge_values(format);
  std::vector<Row> rows;
  for (const u64 a : edges) {
    for (size_t i = 0; i < (sources == 1 ? 1 : edges.size()); ++i) {
      rows.push_back({a, edges[i], random.element_of(edges)});
    }
  }
  if (sources == 1) add_powers_of_two(rows, format);
  for (size_t i = 0; i < kRandomRows; ++i) rows.push_back(random_row(random, format, sources));
  return rows;
}

}  // namespace softwarp::test
