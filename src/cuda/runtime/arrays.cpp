#include "cuda/runtime/arrays.h"

#include <fmt/core.h>

#include <bit>

namespace softwarp::cuda::runtime {
namespace {

using isa::ChannelKind;

// The normalised kinds go by sign, then by size, then by channels.
constexpr int kFirstNormalised = cudaChannelFormatKindUnsignedNormalized8X1;
constexpr int kLastNormalised = cudaChannelFormatKindSignedNormalized16X4;

cudaChannelFormatKind kind_of(isa::TexelFormat format) {
  const bool has_sign = format.kind == ChannelKind::Signed;
  if (format.normalises) {
    return cudaChannelFormatKind(kFirstNormalised + 6 * has_sign + 3 * (format.channel_bytes - 1) +
                                 std::countr_zero(format.channels));
  }
  if (format.kind == ChannelKind::Float) return cudaChannelFormatKindFloat;
  return has_sign ? cudaChannelFormatKindSigned : cudaChannelFormatKindUnsigned;
}

void refuse_other_kinds(int kind) {
  if (kind == cudaChannelFormatKindNV12) unsupported("cudaChannelFormatKindNV12");
  if (kind == cudaChannelFormatKindUnsignedNormalized1010102) {
    unsupported("cudaChannelFormatKindUnsignedNormalized1010102");
  }
  if (kind >= cudaChannelFormatKindUnsignedBlockCompressed1 &&
      kind <= cudaChannelFormatKindUnsignedBlockCompressed7SRGB) {
    unsupported(fmt::format("the block-compressed channel format {}", kind));
  }
}

}  // namespace

// Guesses the format, and then sees whether the description is that format's.
isa::TexelFormat texel_format(const cudaChannelFormatDesc& channels) {
  const auto [x, y, z, w, kind] = channels;
  refuse_other_kinds(kind);
  const bool normalises = kind >= kFirstNormalised && kind <= kLastNormalised;
  const bool has_sign = normalises ? kind >= cudaChannelFormatKindSignedNormalized8X1
                                   : kind == cudaChannelFormatKindSigned;
  const bool is_float = kind == cudaChannelFormatKindFloat;
  require((x == 8 && !is_float) || x == 16 || (x == 32 && !normalises),
          cudaErrorInvalidChannelDescriptor);
  const isa::TexelFormat format{.kind = is_float   ? ChannelKind::Float
                                        : has_sign ? ChannelKind::Signed
                                                   : ChannelKind::Unsigned,
                                .channel_bytes = static_cast<u8>(x / 8),
                                .channels = static_cast<u8>(z != 0   ? 4
                                                            : y != 0 ? 2
                                                                     : 1),
                                .normalises = normalises};
  const cudaChannelFormatDesc own = channels_of(format);
  require(y == own.y && z == own.z && w == own.w && kind == own.f,
          cudaErrorInvalidChannelDescriptor);
  return format;
}

cudaChannelFormatDesc channels_of(isa::TexelFormat format) {
  const auto bits = [&](int channel) {
    return channel < format.channels ? 8 * format.channel_bytes : 0;
  };
  return {bits(0), bits(1), bits(2), bits(3), kind_of(format)};
}

}  // namespace softwarp::cuda::runtime
