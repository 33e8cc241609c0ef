#include "ptx/lines.h"

namespace softwarp::ptx {
namespace {

// A fixed length and a one-byte count let the compiler vectorise the loop.
constexpr size_t kChunk = 240;

u8 newlines_in_chunk(const char* chunk) {
  u8 count = 0;
  for (size_t i = 0; i < kChunk; ++i) count += chunk[i] == '\n';
  return count;
}

}  // namespace

size_t offset_of_line(std::string_view text, u32 line) {
  size_t offset = 0;
  for (; line > kChunk + 1 && offset + kChunk <= text.size(); offset += kChunk) {
    line -= newlines_in_chunk(text.data() + offset);
  }
  for (; line > 1; --line) {
    const size_t newline = text.find('\n', offset);
    if (newline == std::string_view::npos) return text.size();
    offset = newline + 1;
  }
  return offset;
}

}  // namespace softwarp::ptx
