// Prints each finding when it first occurs, and counts its repeats. Safe to use from many threads.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <map>
#include <mutex>

#include "check/folder.h"

namespace softwarp::check {

struct Tally {
  Finding finding;
  bool is_suppressed = false;
  std::atomic<u64> count = 0;
};

class Reporter {
 public:
  // With no folder it neither prints nor saves.
  Reporter(const Settings& settings, std::filesystem::path folder);
  Reporter(const Reporter&) = delete;
  Reporter& operator=(const Reporter&) = delete;
  ~Reporter() { save(); }

  // Counts it `finding.count` times. The tally lasts as long as the reporter.
  Tally& add(const Finding& finding);

  void count_launch();
  Report report();

  // Brings the folder up to date.
  void save();

 private:
  using Clock = std::chrono::steady_clock;

  // These need the mutex.
  Report summarise() const;
  void write_report();

  const Settings& settings_;
  const std::filesystem::path folder_;
  const std::string name_;
  std::mutex mutex_;
  std::deque<Tally> tallies_;
  std::map<std::string, Tally*> by_identity_;
  u64 launches_ = 0;
  bool has_saved_error_ = false;
  Clock::time_point next_save_;
};

}  // namespace softwarp::check
