#include "cuda/report.h"

#include <fmt/format.h>

#include <cstdio>
#include <mutex>
#include <set>

namespace softwarp::cuda {

void report(std::string_view message) {
  if (message.ends_with('\n')) message.remove_suffix(1);
  // Not fmt::print, which throws if the program has closed the stream.
  std::fputs(fmt::format("softwarp: {}\n", message).c_str(), stderr);
}

void report_once(const std::string& message) {
  static std::mutex mutex;
  static std::set<std::string> reported;
  const std::lock_guard lock(mutex);
  if (reported.insert(message).second) report(message);
}

}  // namespace softwarp::cuda
