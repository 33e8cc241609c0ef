// The part of `check` and `launch --check` that is outside the checked processes: their settings,
// and the summary and files that their reports end in.
#pragma once

#include <filesystem>

#include "check/documents.h"
#include "cli/commands.h"

namespace softwarp::cli {

// Throws Trouble.
class CheckSession {
 public:
  // From now on, this process and its children check. Bad options and paths are refused first.
  explicit CheckSession(const CheckOptions& options);
  CheckSession(const CheckSession&) = delete;
  CheckSession& operator=(const CheckSession&) = delete;
  ~CheckSession();

  // Returns whether there were errors.
  bool finish();

 private:
  void write_suppressions(const check::Report& report);

  CheckOptions options_;
  std::vector<check::Suppression> kept_;  // of the file that is to be written
  std::filesystem::path folder_;
};

}  // namespace softwarp::cli
