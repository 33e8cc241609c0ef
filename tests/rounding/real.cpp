#include "rounding/real.h"

#include <algorithm>

namespace softwarp::test {
namespace {

// `value` is representable.
u64 encode(const Format& format, Real& value) {
  if (mpfr_nan_p(value.get())) return format.sign_bit() - 1;
  const u64 sign = mpfr_signbit(value.get()) ? format.sign_bit() : 0;
  if (mpfr_inf_p(value.get())) return sign | format.infinity();
  if (mpfr_zero_p(value.get())) return sign;

  // MPFR's significands are in [1/2, 1). The hidden bit carries into the exponent field.
  const i64 exponent = std::max<i64>(mpfr_get_exp(value.get()) - 1, 1 - format.bias());
  mpfr_abs(value.get(), value.get(), MPFR_RNDN);
  mpfr_mul_2si(value.get(), value.get(), format.precision - 1 - exponent, MPFR_RNDN);
  const u64 significand = mpfr_get_uj(value.get(), MPFR_RNDN);
  return sign | ((exponent + format.bias() - 1) * format.smallest_normal() + significand);
}

}  // namespace

Real::Real(const Format& format, u64 bits) : Real() {
  if (format.is_integer()) {
    if (format.is_signed()) {
      mpfr_set_sj(value_, sign_extend(bits, format.bits), MPFR_RNDN);
    } else {
      mpfr_set_uj(value_, bits, MPFR_RNDN);
    }
    return;
  }
  if (format.is_nan(bits)) return;

  const u64 magnitude = format.magnitude(bits);
  const i64 exponent = std::max<i64>(magnitude / format.smallest_normal(), 1);
  if (magnitude == format.infinity()) {
    mpfr_set_inf(value_, 1);
  } else {
    mpfr_set_uj_2exp(value_, magnitude - (exponent - 1) * format.smallest_normal(),
                     exponent - format.bias() - (format.precision - 1), MPFR_RNDN);
  }
  if (magnitude != bits) mpfr_neg(value_, value_, MPFR_RNDN);
}

u64 rounded(const Format& format, mpfr_rnd_t rounding, const Computation& computation) {
  Real result(format.precision);
  const int ternary = computation(result.get(), rounding);

  const mpfr_exp_t usual_min = mpfr_get_emin();
  const mpfr_exp_t usual_max = mpfr_get_emax();
  mpfr_set_emin(3 - format.bias() - format.precision);
  mpfr_set_emax(format.bias() + 1);
  mpfr_subnormalize(result.get(), mpfr_check_range(result.get(), ternary, rounding), rounding);
  mpfr_set_emin(usual_min);
  mpfr_set_emax(usual_max);
  return encode(format, result);
}

u64 clamped(const Format& format, const Real& integer) {
  if (!format.is_signed()) {
    return std::min<u64>(mpfr_get_uj(integer.get(), MPFR_RNDZ), low_bits(format.bits));
  }
  const auto highest = static_cast<i64>(low_bits(format.bits - 1));
  return std::clamp<i64>(mpfr_get_sj(integer.get(), MPFR_RNDZ), -highest - 1, highest) &
         low_bits(format.bits);
}

}  // namespace softwarp::test
