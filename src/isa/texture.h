// A texture, as the `tex` instruction sees it. A texture's handle is the address of one of these.
#pragma once

#include "base/integers.h"

namespace softwarp::isa {

enum class ChannelKind : u8 { Unsigned, Signed, Float };

// Linear memory, fetched by element index. A fetch outside it gives zeros.
struct Texture {
  u64 address = 0;
  u64 bytes = 0;
  ChannelKind channel_kind = ChannelKind::Float;
  u8 channel_bytes = 4;     // 1, 2 or 4
  u8 channels = 1;          // 1, 2 or 4
  bool normalises = false;  // 8- and 16-bit integers are read as floats in [0, 1] or [-1, 1]
};

}  // namespace softwarp::isa
