// A file that takes its name only once it is whole, so that a failure spoils no earlier result.
#pragma once

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>

namespace example {

// The name of a file that is removed with this object, or when a signal ends the program.
class Draft {
 public:
  explicit Draft(std::string name) : name_(std::move(name)), slot_(claim_slot(name_.c_str())) {
    for (const int number : {SIGHUP, SIGINT, SIGPIPE, SIGTERM}) {
      struct sigaction action{};
      sigaction(number, nullptr, &action);
      if (action.sa_handler == SIG_DFL) std::signal(number, remove_all);  // nohup ignores some
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  ~Draft() {
    unlink(name_.c_str());
    slot_ = nullptr;
  }

  const std::string& name() const { return name_; }

 private:
  // A signal handler may use atomics, but no lock and no allocation.
  using Slot = std::atomic<const char*>;
  static inline std::array<Slot, 32> slots_{};

  static Slot& claim_slot(const char* name) {
    for (Slot& slot : slots_) {
      const char* empty = nullptr;
      if (slot.compare_exchange_strong(empty, name)) return slot;
    }
    throw std::length_error("too many output files are open");
  }

  static void remove_all(int number) {
    for (const Slot& slot : slots_) {
      if (const char* name = slot) unlink(name);
    }
    std::signal(number, SIG_DFL);
    std::raise(number);
  }

  std::string name_;
  Slot& slot_;
};

class OutputFile {
 public:
  // Open it before the work starts: a bad path then costs no time.
  explicit OutputFile(const std::string& path) : path_(path) {
    const std::filesystem::file_status old = std::filesystem::status(path_);
    // A device or a pipe cannot be replaced, and is written directly.
    if (!exists(old) || is_regular_file(old)) {
      path_ = std::filesystem::weakly_canonical(path_);  // a link's target is what gets replaced
      draft_.emplace(path_.string() + ".part" + std::to_string(getpid()));
    }
    stream_.open(draft_ ? draft_->name() : path, std::ios::binary);
    if (!stream_) fail();
    if (is_regular_file(old)) {
      std::error_code ignored;  // some file systems have no permissions
      std::filesystem::permissions(draft_->name(), old.permissions(), ignored);
    }
  }

  std::ostream& stream() { return stream_; }

  void commit() {
    stream_.close();
    if (!stream_ || (draft_ && std::rename(draft_->name().c_str(), path_.c_str()) != 0)) fail();
    draft_.reset();
  }

 private:
  [[noreturn]] void fail() const {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
  }

  std::filesystem::path path_;
  std::optional<Draft> draft_;
  std::ofstream stream_;
};

}  // namespace example
