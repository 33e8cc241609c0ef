// A text file as lines of words, with errors that say where they are.
#pragma once

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "command_line.h"

namespace example {

class LineReader {
 public:
  using Words = std::vector<std::string_view>;

  // A comment runs from `comment_mark`, if there is one, to the end of its line.
  explicit LineReader(const std::string& path, char comment_mark = '\0')
      : path_(path), file_(path, std::ios::binary), comment_mark_(comment_mark) {
    if (!file_) throw error("cannot read ", path, ": ", std::strerror(errno));
  }

  // False at the end of the file. The words of the previous line become invalid.
  bool next_line() {
    words_.clear();
    comment_.clear();
    file_.getline(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
    if (file_.bad()) throw error("cannot read ", path_, ": ", std::strerror(errno));
    if (file_.gcount() == 0) return false;
    ++line_;
    std::string_view text(buffer_.data(), file_.gcount() - (file_.good() ? 1 : 0));
    check_line(text);
    if (text.substr(0, kByteOrderMark.size()) == kByteOrderMark)
      text.remove_prefix(kByteOrderMark.size());
    const size_t mark = text.find(comment_mark_);
    split(text.substr(0, mark), words_);
    if (mark != text.npos) split(text.substr(mark + 1), comment_);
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
    const std::optional<double> value = to_number<double>(words_[column]);
    if (!value || !std::isfinite(*value)) fail("'", words_[column], "' is not a number");
    return *value;
  }

  int64_t integer(size_t column, std::string_view what, int64_t least, int64_t most) const {
    const std::optional<int64_t> value = to_number<int64_t>(words_[column]);
    if (!value || *value < least || *value > most) {
      fail(what, " must be a whole number from ", least, " to ", most, ", not '", words_[column],
           "'");
    }
    return *value;
  }

  template <class... Parts>
  [[noreturn]] void fail_at(size_t line, const Parts&... parts) const {
    throw error(path_, ":", line, ": ", parts...);
  }

  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    fail_at(std::max<size_t>(line_, 1), parts...);
  }

 private:
  static constexpr size_t kLongestLine = 65536;
  static constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

  static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\f'; }

  static void split(std::string_view text, Words& words) {
    for (auto end = text.begin();;) {
      const auto begin = std::find_if_not(end, text.end(), is_blank);
      if (begin == text.end()) return;
      end = std::find_if(begin, text.end(), is_blank);
      words.emplace_back(&*begin, end - begin);
    }
  }

  // The length comes last, since the other faults make it great.
  void check_line(std::string_view text) const {
    if (text.find('\0') != text.npos) fail("not plain text; is the file compressed, or UTF-16?");
    if (text.find_first_not_of(" \t\r\f", text.find('\r')) != text.npos) {
      fail("lines must end with LF or CRLF, not with CR alone");
    }
    if (file_.fail()) fail("the line is longer than ", kLongestLine, " bytes");
  }

  std::string path_;
  std::ifstream file_;
  char comment_mark_;
  std::vector<char> buffer_ = std::vector<char>(kLongestLine + 1);
  size_t line_ = 0;
  Words words_;
  Words comment_;
};

}  // namespace example
