// Warps, lane masks and launch dimensions.
#pragma once

#include <bit>

#include "base/integers.h"

namespace softwarp {

constexpr unsigned kWarpSize = 32;

// One bit for each lane of a warp.
using Mask = u32;
constexpr Mask kAllLanes = ~Mask{0};

constexpr bool has_lane(Mask lanes, unsigned lane) { return (lanes >> lane & 1) != 0; }
constexpr unsigned first_lane(Mask lanes) { return std::countr_zero(lanes); }

template <class Visit>
constexpr void for_each_lane(Mask lanes, Visit&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(first_lane(lanes));
}

struct Dim3 {
  u32 x = 1, y = 1, z = 1;

  constexpr u64 count() const { return u64{x} * y * z; }
  constexpr u32 operator[](unsigned axis) const { return axis == 0 ? x : axis == 1 ? y : z; }

  // The coordinates of the `index`th element, x fastest.
  constexpr Dim3 coordinates(u64 index) const {
    return {static_cast<u32>(index % x), static_cast<u32>(index / x % y),
            static_cast<u32>(index / x / y)};
  }

  constexpr u64 index_of(Dim3 place) const { return (u64{place.z} * y + place.y) * x + place.x; }

  friend constexpr bool operator==(Dim3, Dim3) = default;
};

}  // namespace softwarp
