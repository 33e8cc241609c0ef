// A text file as lines of words, with `#` comments, and errors that say where they are.
#pragma once

#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "../common/command_line.h"
#include "../common/plain_text.h"

namespace lj {

class LineReader {
 public:
  using Words = std::vector<std::string_view>;

  explicit LineReader(const std::string& path) : path_(path), file_(path, std::ios::binary) {
    if (!file_) throw example::error("cannot read ", path, ": ", std::strerror(errno));
  }

  // False at the end of the file. The words of the previous line become invalid.
  bool next_line() {
    words_.clear();
    comment_.clear();
    file_.getline(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
    if (file_.bad()) throw example::error("cannot read ", path_, ": ", std::strerror(errno));
    if (file_.gcount() == 0) return false;
    ++line_;
    const std::string_view text(buffer_.data(), file_.gcount() - (file_.good() ? 1 : 0));
    if (const char* fault = example::fault_in_line(text)) fail(fault);
    if (file_.fail()) fail("the line is longer than ", kLongestLine, " bytes");
    const size_t hash = text.find('#');
    split(text.substr(0, hash), words_);
    if (hash != text.npos) split(text.substr(hash + 1), comment_);
    return true;
  }

  bool next_line_with_words() {
    while (next_line()) {
      if (!words_.empty()) return true;
    }
    return false;
  }

  const Words& words() const { return words_; }
  const Words& comment() const { return comment_; }
  size_t line() const { return line_; }

  // The words from this one on, with one space between each two.
  std::string phrase(size_t first = 0) const {
    std::string result;
    for (size_t i = first; i < words_.size(); ++i) {
      result.append(i > first ? " " : "").append(words_[i]);
    }
    return result;
  }

  double real(size_t column) const {
    const std::optional<double> value = example::to_number<double>(words_[column]);
    if (!value || !std::isfinite(*value)) fail("'", words_[column], "' is not a number");
    return *value;
  }

  int64_t integer(size_t column, std::string_view what, int64_t least, int64_t most) const {
    const std::optional<int64_t> value = example::to_number<int64_t>(words_[column]);
    if (!value || *value < least || *value > most) {
      fail(what, " must be a whole number from ", least, " to ", most, ", not '", words_[column],
           "'");
    }
    return *value;
  }

  template <class... Parts>
  [[noreturn]] void fail_at(size_t line, const Parts&... parts) const {
    throw example::error(path_, ":", line, ": ", parts...);
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    fail_at(line_, parts...);
  }

 private:
  static constexpr size_t kLongestLine = 65536;
  static constexpr std::string_view kSpace = " \t\r\f";

  static void split(std::string_view text, Words& words) {
    for (size_t start = 0; (start = text.find_first_not_of(kSpace, start)) != text.npos;) {
      words.push_back(text.substr(start, text.find_first_of(kSpace, start) - start));
      start += words.back().size();
    }
  }

  std::string path_;
  std::ifstream file_;
  std::vector<char> buffer_ = std::vector<char>(kLongestLine + 1);
  size_t line_ = 0;
  Words words_;
  Words comment_;
};

}  // namespace lj
