#include "kernels/texture_directive.h"

#include <bit>
#include <stdexcept>

#include "kernels/literal.h"

namespace softwarp::test {
namespace {

using isa::AddressMode;

u32 scan_count(Scanner& scanner) { return std::stoul(scanner.word()); }

float scan_real(Scanner& scanner) {
  return std::bit_cast<float>(static_cast<u32>(scan_literal(scanner, ptx::Type::F32).bits));
}

// The levels follow each other in the buffer.
void scan_image(Scanner& scanner, const TexelBuffer& buffer, isa::Texture& texture) {
  isa::Image& image = texture.image;
  image = {.width = scan_count(scanner), .is_linear = false};
  if (scanner.accept(",")) image.height = scan_count(scanner);
  if (scanner.accept(",")) image.depth = scan_count(scanner);
  scanner.expect(")");
  image.is_layered = scanner.accept("layered");
  image.is_cube = scanner.accept("cube");
  if (scanner.accept("levels")) image.levels = scan_count(scanner);
  texture.sampler.highest_level = static_cast<float>(image.levels);
  size_t texels = 0;
  for (unsigned level = 0; level < std::max(image.levels, 1U); ++level) {
    image.addresses[level] = buffer.address + texels * texture.format.bytes();
    const auto [width, height, depth] = image.size_at(level);
    texels += width * height * depth;
  }
  if (texels > buffer.texels) throw std::runtime_error("the buffer is too small for the texture");
}

bool scan_option(Scanner& scanner, isa::Texture& texture) {
  isa::Sampler& sampler = texture.sampler;
  for (const auto& [word, flag] : {std::pair{"normalised", &texture.format.normalises},
                                   {"srgb", &texture.format.is_srgb},
                                   {"unit", &sampler.has_normalised_coordinates},
                                   {"linear", &sampler.interpolates},
                                   {"trilinear", &sampler.interpolates_levels},
                                   {"seamless", &sampler.is_seamless}}) {
    if (scanner.accept(word)) return *flag = true;
  }
  if (scanner.accept("half")) {
    texture.format.kind = isa::ChannelKind::Float;
  } else if (scanner.accept("wrap")) {
    sampler.modes.fill(AddressMode::Wrap);
  } else if (scanner.accept("mirror")) {
    sampler.modes.fill(AddressMode::Mirror);
  } else if (scanner.accept("border")) {
    sampler.modes.fill(AddressMode::Border);
    sampler.border.fill(scan_literal(scanner, ptx::Type::F32).bits);
  } else if (scanner.accept("bias")) {
    sampler.level_bias = scan_real(scanner);
  } else if (scanner.accept("anisotropy")) {
    sampler.anisotropy = scan_count(scanner);
  } else {
    return false;
  }
  return true;
}

}  // namespace

isa::Texture scan_texture(Scanner& scanner, ptx::Type reference, const TexelBuffer& buffer) {
  const isa::TexelFormat format{.kind = ptx::is_float(buffer.type)    ? isa::ChannelKind::Float
                                        : ptx::is_signed(buffer.type) ? isa::ChannelKind::Signed
                                                                      : isa::ChannelKind::Unsigned,
                                .channel_bytes = static_cast<u8>(ptx::bytes_of(buffer.type)),
                                .channels = static_cast<u8>(buffer.channels)};
  isa::Texture texture{reference, format,
                       isa::linear_image(buffer.address, buffer.texels * format.bytes(), format)};
  if (scanner.accept("(")) scan_image(scanner, buffer, texture);
  while (scan_option(scanner, texture)) {
  }
  return texture;
}

}  // namespace softwarp::test
