#include "check/reporter.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace softwarp::check {
namespace {

// The process may be killed at any time, so it saves as often as costs this share of its time.
constexpr int kTimePerSave = 20;
constexpr std::chrono::milliseconds kLeastPause{200};

}  // namespace

// Names sort by age, and a process id may be used again.
Reporter::Reporter(const Settings& settings, std::filesystem::path folder)
    : settings_(settings),
      folder_(std::move(folder)),
      name_(fmt::format("{:020}-{}", Clock::now().time_since_epoch().count(), getpid())) {}

Tally& Reporter::add(const Finding& finding) {
  constexpr size_t kAlwaysSaved = 100;
  const std::lock_guard lock(mutex_);
  Tally*& tally = by_identity_[identity_of(finding)];
  const bool is_new = tally == nullptr;
  if (is_new) {
    const auto matches = [&](const Suppression& each) { return each.matches(finding); };
    tally = &tallies_.emplace_back(finding, std::ranges::any_of(settings_.suppressions, matches));
  }
  tally->count += finding.count;
  if (is_new && !tally->is_suppressed && !folder_.empty()) {
    std::fputs(render(finding).c_str(), stderr);
    const bool is_first_error = finding.is_error && !has_saved_error_;
    has_saved_error_ |= finding.is_error;
    if (is_first_error || tallies_.size() <= kAlwaysSaved || Clock::now() >= next_save_) {
      write_report();
    }
  }
  return *tally;
}

void Reporter::count_launch() {
  const std::lock_guard lock(mutex_);
  ++launches_;
  if (Clock::now() >= next_save_) write_report();
}

Report Reporter::report() {
  const std::lock_guard lock(mutex_);
  return summarise();
}

void Reporter::save() {
  const std::lock_guard lock(mutex_);
  write_report();
}

Report Reporter::summarise() const {
  Report report{.launches = launches_};
  for (const Tally& tally : tallies_) {
    if (tally.is_suppressed) {
      ++report.suppressed;
    } else {
      report.findings.emplace_back(tally.finding).count = tally.count;
    }
  }
  return report;
}

// An error that the command cannot learn of must still fail the run.
void Reporter::write_report() {
  if (folder_.empty()) return;
  const Clock::time_point start = Clock::now();
  if (!leave_report(folder_, name_, summarise()) && has_saved_error_) {
    std::fputs(fmt::format("softwarp: cannot write a report in {}\n", folder_.string()).c_str(),
               stderr);
    std::_Exit(EXIT_FAILURE);
  }
  next_save_ = Clock::now() + kLeastPause + (Clock::now() - start) * kTimePerSave;
}

}  // namespace softwarp::check
