// Texture fetches (manual 9.7.10.3).
#include "isa/texture.h"

#include <algorithm>

#include "isa/access.h"
#include "isa/minifloat.h"

namespace softwarp::isa {
namespace {

using Texel = std::array<u32, 4>;

u32 read_channel(const Texture& texture, u64 address) {
  if (texture.channel_bytes == 4) return read_memory<u32>(address);
  const unsigned bits = 8 * texture.channel_bytes;
  const u32 raw = bits == 16 ? read_memory<u16>(address) : read_memory<u8>(address);
  if (texture.channel_kind == ChannelKind::Float) return to_cell(decode_half(raw));
  const bool has_sign = texture.channel_kind == ChannelKind::Signed;
  const auto value = static_cast<i32>(has_sign ? sign_extend(raw, bits) : raw);
  if (!texture.normalises) return value;
  const auto largest = static_cast<f32>(low_bits(has_sign ? bits - 1 : bits));
  return to_cell(std::max(static_cast<f32>(value) / largest, -1.0F));
}

// Channels that the texture lacks are zero.
Texel fetch(const Texture& texture, i32 index, u64& address) {
  Texel texel{};
  const u64 size = texture.channel_bytes * texture.channels;
  if (index < 0 || (index + u64{1}) * size > texture.bytes) return texel;
  address = texture.address + index * size;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  for (unsigned channel = 0; channel < texture.channels; ++channel) {
    texel[channel] = read_channel(texture, address + channel * texture.channel_bytes);
  }
  return texel;
}

}  // namespace

HANDLER(Tex) {
  return warpwise_scalar([](const Step& step) {
    Access& access = begin_access(step);
    std::copy_n(step.source<u64>(0), kWarpSize, access.addresses.begin());
    std::atomic_signal_fence(std::memory_order_seq_cst);
    for_each_lane(step.active, [&](unsigned lane) {
      const Texel texel = fetch(read_memory<Texture>(access.addresses[lane]),
                                from_cell<i32>(step.source<i32>(1)[lane]), access.addresses[lane]);
      for (unsigned channel = 0; channel < 4; ++channel) {
        step.result<u32>(channel)[lane] = texel[channel];
      }
    });
    if (step.wants_result(4)) step.write(4, [](unsigned) { return true; });
  });
}

}  // namespace softwarp::isa
