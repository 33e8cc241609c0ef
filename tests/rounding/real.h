// Numbers of PTX's types as MPFR sees them.
#pragma once

#include <algorithm>
#include <cstdint>  // before mpfr.h, which then declares its functions on intmax_t
#include <functional>
#include <string_view>

#include <mpfr.h>

#include "base/integers.h"

namespace softwarp::test {

struct Format {
  std::string_view name;
  unsigned bits;
  int precision = 0;  // with the hidden bit; 0 for an integer type

  bool is_integer() const { return precision == 0; }
  bool is_signed() const { return name[0] == 's'; }
  int bias() const { return (1 << (bits - precision - 1)) - 1; }
  u64 sign_bit() const { return u64{1} << (bits - 1); }
  u64 smallest_normal() const { return u64{1} << (precision - 1); }
  u64 infinity() const { return sign_bit() - smallest_normal(); }
  u64 one() const { return bias() * smallest_normal(); }
  u64 magnitude(u64 value) const { return value & ~sign_bit(); }
  bool is_nan(u64 value) const { return !is_integer() && magnitude(value) > infinity(); }

  // What `.ftz` does.
  u64 flushed(u64 value) const {
    return magnitude(value) < smallest_normal() ? value & sign_bit() : value;
  }

  // What `.sat` does.
  u64 saturated(u64 value) const {
    return is_nan(value) || value >= sign_bit() ? 0 : std::min(value, one());
  }

  friend bool operator==(const Format&, const Format&) = default;
};

constexpr Format kF16{"f16", 16, 11};
constexpr Format kBF16{"bf16", 16, 8};
constexpr Format kF32{"f32", 32, 24};
constexpr Format kF64{"f64", 64, 53};

class Real {
 public:
  static constexpr int kExact = 64;  // bits that hold a value of any type

  explicit Real(int precision = kExact) { mpfr_init2(value_, precision); }
  Real(const Format& format, u64 bits);
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;
  ~Real() { mpfr_clear(value_); }

  mpfr_ptr get() { return value_; }
  mpfr_srcptr get() const { return value_; }
  double to_double() const { return mpfr_get_d(value_, MPFR_RNDN); }

 private:
  mpfr_t value_;
};

// An MPFR function with its operands bound. It returns MPFR's ternary value.
using Computation = std::function<int(mpfr_ptr result, mpfr_rnd_t rounding)>;

// The exact result, rounded once to a floating-point format as IEEE 754 says.
u64 rounded(const Format& format, mpfr_rnd_t rounding, const Computation& computation);

// The nearest value of an integer format to an integer or an infinity.
u64 clamped(const Format& format, const Real& integer);

}  // namespace softwarp::test
