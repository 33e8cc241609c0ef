// Reads one line of a data file.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace softwarp::test {

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool at_end() { return peek().empty(); }

  // What is left, from its first character that is not a space.
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
    return rest_;
  }

  bool accept(std::string_view token) {
    if (!peek().starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail("'" + std::string(token) + "'");
  }

  void expect_end() {
    if (!at_end()) fail("the end of the line");
  }

  // One or more characters, up to one of `delimiters` or the end.
  std::string until(std::string_view delimiters) {
    const std::string text(peek().substr(0, peek().find_first_of(delimiters)));
    if (text.empty()) fail("a word or a number");
    rest_.remove_prefix(text.size());
    return text;
  }

  // A name or an unsigned integer.
  std::string word() { return until(" \t\r,()[]{}<>=+-*/%&|^~!?:\""); }

  [[noreturn]] void fail(const std::string& wanted) {
    throw std::runtime_error("expected " + wanted + " at '" + std::string(peek()) + "'");
  }

 private:
  std::string_view rest_;
};

}  // namespace softwarp::test
