// Texture references, bound to linear memory.
#include <fmt/format.h>

#include <algorithm>

#include "cuda/attributes.h"
#include "cuda/call.h"
#include "cuda/module.h"

using namespace softwarp;
using namespace softwarp::cuda;
using isa::ChannelKind;

namespace {

constexpr u64 kLargestElement = 16;

struct Format {
  CUarray_format name;
  ChannelKind kind;
  u8 bytes;
};

constexpr Format kFormats[] = {
    {CU_AD_FORMAT_UNSIGNED_INT8, ChannelKind::Unsigned, 1},
    {CU_AD_FORMAT_UNSIGNED_INT16, ChannelKind::Unsigned, 2},
    {CU_AD_FORMAT_UNSIGNED_INT32, ChannelKind::Unsigned, 4},
    {CU_AD_FORMAT_SIGNED_INT8, ChannelKind::Signed, 1},
    {CU_AD_FORMAT_SIGNED_INT16, ChannelKind::Signed, 2},
    {CU_AD_FORMAT_SIGNED_INT32, ChannelKind::Signed, 4},
    {CU_AD_FORMAT_FLOAT, ChannelKind::Float, 4},
};

const Format& find_format(CUarray_format name) {
  const Format* format = std::ranges::find(kFormats, name, &Format::name);
  if (format != std::end(kFormats)) return *format;
  if (name == CU_AD_FORMAT_HALF) unsupported("the texture format CU_AD_FORMAT_HALF");
  require(name > CU_AD_FORMAT_FLOAT && name <= 0xff);  // where the packed formats are
  unsupported(fmt::format("the texture format {:#x}", static_cast<unsigned>(name)));
}

// The format and the flags decide this together, and are set in either order.
void update_normalisation(TextureReference& reference) {
  isa::Texture& texture = reference.texture;
  texture.normalises = texture.channel_kind != ChannelKind::Float && texture.channel_bytes < 4 &&
                       (reference.flags & CU_TRSF_READ_AS_INTEGER) == 0;
}

template <class Body>
CUresult call_on(CUtexref handle, Body body) {
  return call([&](Driver&) {
    const auto reference = find<TextureReference>(handle);
    const std::lock_guard lock(reference->mutex);
    body(*reference);
  });
}

}  // namespace

CUresult cuTexRefSetAddress_v2(size_t* offset, CUtexref handle, CUdeviceptr address, size_t bytes) {
  return call_on(handle, [&](TextureReference& reference) {
    // The format may be yet to come, so the limit is that of the largest element.
    require(bytes <= kMaxLinearTextureWidth * kLargestElement);
    const auto allocation = Driver::get().memory().find(address);
    require(address == 0 || allocation.has_value());
    const u64 available = allocation ? allocation->address + allocation->size - address : 0;
    reference.texture.address = address;
    reference.texture.bytes = std::min<u64>(bytes, available);
    set_if_wanted(offset, 0);  // any address will do as a base
  });
}

CUresult cuTexRefGetAddress_v2(CUdeviceptr* address, CUtexref handle) {
  return call_on(handle, [&](const TextureReference& reference) {
    require(reference.texture.address != 0);
    required(address) = reference.texture.address;
  });
}

CUresult cuTexRefSetFormat(CUtexref handle, CUarray_format name, int channels) {
  return call_on(handle, [&](TextureReference& reference) {
    require(channels == 1 || channels == 2 || channels == 4);
    const Format& format = find_format(name);
    reference.format = name;
    reference.texture.channel_kind = format.kind;
    reference.texture.channel_bytes = format.bytes;
    reference.texture.channels = channels;
    update_normalisation(reference);
  });
}

CUresult cuTexRefGetFormat(CUarray_format* format, int* channels, CUtexref handle) {
  return call_on(handle, [&](const TextureReference& reference) {
    set_if_wanted(format, reference.format);
    set_if_wanted(channels, reference.texture.channels);
  });
}

CUresult cuTexRefSetFlags(CUtexref handle, unsigned flags) {
  return call_on(handle, [&](TextureReference& reference) {
    if ((flags & CU_TRSF_NORMALIZED_COORDINATES) != 0) {
      unsupported("CU_TRSF_NORMALIZED_COORDINATES");
    }
    if ((flags & CU_TRSF_SRGB) != 0) unsupported("CU_TRSF_SRGB");
    require_flags(flags, CU_TRSF_READ_AS_INTEGER | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION);
    reference.flags = flags;
    update_normalisation(reference);
  });
}

CUresult cuTexRefGetFlags(unsigned* flags, CUtexref handle) {
  return call_on(handle,
                 [&](const TextureReference& reference) { required(flags) = reference.flags; });
}

CUresult cuTexRefSetFilterMode(CUtexref handle, CUfilter_mode mode) {
  return call_on(handle, [&](TextureReference& reference) {
    require_up_to(mode, CU_TR_FILTER_MODE_LINEAR);
    reference.filter_mode = mode;
  });
}

CUresult cuTexRefGetFilterMode(CUfilter_mode* mode, CUtexref handle) {
  return call_on(
      handle, [&](const TextureReference& reference) { required(mode) = reference.filter_mode; });
}

CUresult cuTexRefSetAddressMode(CUtexref handle, int dimension, CUaddress_mode mode) {
  return call_on(handle, [&](TextureReference& reference) {
    require_up_to(dimension, reference.address_modes.size() - 1);
    require_up_to(mode, CU_TR_ADDRESS_MODE_BORDER);
    reference.address_modes[dimension] = mode;
  });
}

CUresult cuTexRefGetAddressMode(CUaddress_mode* mode, CUtexref handle, int dimension) {
  return call_on(handle, [&](const TextureReference& reference) {
    require_up_to(dimension, reference.address_modes.size() - 1);
    required(mode) = reference.address_modes[dimension];
  });
}
