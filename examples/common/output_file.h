// A file that takes its name only once it is whole, so that a failure spoils no earlier result.
#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>

namespace example {

class OutputFile {
 public:
  // Open it before the work starts: a bad path then costs no time.
  explicit OutputFile(const std::string& path) : path_(path) {
    // A device or a pipe cannot be replaced, and is written directly.
    if (!std::filesystem::exists(path_) || std::filesystem::is_regular_file(path_)) {
      path_ = std::filesystem::weakly_canonical(path_);  // a link's target is what gets replaced
      draft_ = path_.string() + ".part" + std::to_string(getpid());
    }
    stream_.open(draft_.empty() ? path_ : draft_, std::ios::binary);
    if (!stream_) fail();
  }
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  ~OutputFile() {
    if (!draft_.empty()) std::remove(draft_.c_str());
  }

  std::ostream& stream() { return stream_; }

  void commit() {
    stream_.close();
    if (!stream_ || (!draft_.empty() && std::rename(draft_.c_str(), path_.c_str()) != 0)) fail();
    draft_.clear();
  }

 private:
  [[noreturn]] void fail() const {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
  }

  std::filesystem::path path_;
  std::filesystem::path draft_;
  std::ofstream stream_;
};

}  // namespace example
