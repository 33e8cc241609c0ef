// Each part follows a line that holds a NUL and its name. No PTX starts with a NUL.
#include "ptx/joined_source.h"

#include <algorithm>

namespace softwarp::ptx {
namespace {

constexpr char kMark = '\0';

}  // namespace

u32 SourceJoiner::add(const Source& part) {
  std::string& text = joined_.text;
  if (text.empty()) joined_.name = part.name;
  text += kMark;
  const size_t name_start = text.size();
  text += part.name;
  std::replace(text.begin() + name_start, text.end(), '\n', '?');
  text.append("\n").append(part.text).append("\n");
  std::replace(text.begin() + name_start, text.end(), kMark, ' ');

  const u32 lines_above = lines_ + 1;
  lines_ = lines_above + std::ranges::count(part.text, '\n') + 1;
  return lines_above;
}

Origin origin_of(const Source& source, u32 line, size_t offset) {
  std::string_view above = std::string_view(source.text).substr(0, offset);
  if (!above.starts_with(kMark)) return {source.name, line};
  above.remove_prefix(above.rfind(kMark) + 1);
  return {std::string(above.substr(0, above.find('\n'))),
          static_cast<u32>(std::ranges::count(above, '\n'))};
}

}  // namespace softwarp::ptx
