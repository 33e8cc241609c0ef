#include "ptx/debug_info.h"

#include "ptx/constant.h"
#include "ptx/vocabulary.h"

namespace softwarp::ptx {
namespace {

constexpr std::string_view kStringSection = ".debug_str";

u32 parse_u32(Lexer& lexer, std::string_view what) {
  return static_cast<u32>(parse_literal(lexer, what, ~u32{0}));
}

Token expect_label_or_section(Lexer& lexer) {
  return lexer.at(Token::Kind::Word) ? lexer.take() : lexer.expect(Token::Kind::Name, "a name");
}

}  // namespace

bool DebugInfoParser::accept_directive() {
  if (lexer_.at(".loc")) {
    parse_loc(lexer_.take().location);
  } else if (lexer_.accept(".file")) {
    parse_file();
  } else if (lexer_.accept(".section")) {
    parse_section();
  } else {
    return false;
  }
  return true;
}

void DebugInfoParser::finish() {
  for (const auto& [position, name, location] : pending_names_) {
    const auto label = string_labels_.find(name.label);
    if (label == string_labels_.end() || name.offset >= strings_.size() - label->second) continue;
    const std::string_view text = strings_.c_str() + label->second + name.offset;
    context_.expand_by(text.size(), location);
    context_.module.positions[position].function = text;
  }
  pending_names_.clear();
}

void DebugInfoParser::parse_file() {
  const Location location = lexer_.peek().location;
  const u32 number = parse_u32(lexer_, "a file number");
  const std::string_view quoted = lexer_.expect(Token::Kind::String, "a file name").text;
  if (!context_.module.files.try_emplace(number, quoted.substr(1, quoted.size() - 2)).second) {
    context_.fail(location, "file {} is already declared", number);
  }
  if (lexer_.accept(",")) parse_literal(lexer_, "a timestamp");
  if (lexer_.accept(",")) parse_literal(lexer_, "a file size");
}

void DebugInfoParser::parse_loc(Location location) {
  const Place place = parse_place();
  StringReference name;
  u32 inlined_at = kNoIndex;
  while (lexer_.accept(",")) {
    if (lexer_.accept("function_name")) {
      name.label = expect_label_or_section(lexer_).text;
      if (lexer_.accept("+")) name.offset = parse_literal(lexer_, "an offset");
    } else if (lexer_.accept("inlined_at")) {
      const Place caller = parse_place();
      const auto found = latest_.find(caller);
      inlined_at =
          found != latest_.end() ? found->second : position_of(caller, {}, kNoIndex, location);
    } else {
      lexer_.fail_expected("'function_name' or 'inlined_at'");
    }
  }
  context_.current.position = latest_[place] = position_of(place, name, inlined_at, location);
}

DebugInfoParser::Place DebugInfoParser::parse_place() {
  return {parse_u32(lexer_, "a file number"), parse_u32(lexer_, "a line number"),
          parse_u32(lexer_, "a column number")};
}

u32 DebugInfoParser::position_of(Place place, StringReference name, u32 inlined_at,
                                 Location location) {
  std::vector<SourcePosition>& positions = context_.module.positions;
  const auto [entry, is_new] =
      positions_.try_emplace({place, inlined_at, name}, static_cast<u32>(positions.size()));
  if (is_new) {
    positions.push_back(
        {.file = place[0], .line = place[1], .column = place[2], .inlined_at = inlined_at});
    if (!name.label.empty()) pending_names_.push_back({entry->second, name, location});
  }
  return entry->second;
}

void DebugInfoParser::parse_section() {
  const bool keep = expect_label_or_section(lexer_).text == kStringSection;
  if (keep) string_labels_.try_emplace(kStringSection, 0);
  lexer_.expect("{");
  while (!lexer_.accept("}")) {
    if (lexer_.at(Token::Kind::Name)) {
      const Token label = lexer_.take();
      lexer_.expect(":");
      if (keep) string_labels_[label.text] = strings_.size();
    } else if (lexer_.at(".b8") || lexer_.at(".b16") || lexer_.at(".b32") || lexer_.at(".b64")) {
      parse_data(bytes_of(find_type(lexer_.take().text.substr(1))), keep);
    } else {
      lexer_.fail_expected("data, a label or '}'");
    }
  }
}

void DebugInfoParser::parse_data(unsigned bytes, bool keep) {
  do {
    u64 value = parse_term();
    while (lexer_.at("+") || lexer_.at("-")) value += parse_term();
    for (unsigned i = 0; keep && i < bytes; ++i) strings_ += static_cast<char>(value >> 8 * i);
  } while (lexer_.accept(","));
}

// Only strings are kept, so an address can count as zero.
u64 DebugInfoParser::parse_term() {
  lexer_.accept("+");
  const bool is_negative = lexer_.accept("-");
  if (!lexer_.at(Token::Kind::Number)) {
    expect_label_or_section(lexer_);
    return 0;
  }
  const u64 value = parse_literal(lexer_, "a number");
  return is_negative ? 0 - value : value;
}

}  // namespace softwarp::ptx
