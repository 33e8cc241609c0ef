// Short names for fixed-width numbers, and the little arithmetic that every layer needs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace softwarp {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using std::size_t;

constexpr u64 ceil_div(u64 value, u64 divisor) { return (value + divisor - 1) / divisor; }
constexpr u64 round_up(u64 value, u64 multiple) { return ceil_div(value, multiple) * multiple; }

// The lowest `count` bits set, for any count.
constexpr u64 low_bits(unsigned count) { return count >= 64 ? ~u64{0} : (u64{1} << count) - 1; }

// The lowest `bits` bits of `value`, read as a signed number.
constexpr i64 sign_extend(u64 value, unsigned bits) {
  return static_cast<i64>(value << (64 - bits)) >> (64 - bits);
}

}  // namespace softwarp
