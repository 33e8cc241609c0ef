// The checker's JSON: reports, SARIF, suppression files, and what its processes tell each other.
#pragma once

#include <span>

#include "check/settings.h"

namespace softwarp::check {

struct Report {
  std::vector<Finding> findings;
  u64 suppressed = 0;  // findings that are left out
  u64 launches = 0;    // that were checked

  // Adds another process's, and collapses repeats.
  void merge(const Report& other);
  size_t errors() const;
};

std::string to_json(const Report& report);
std::string to_json(const Settings& settings);
std::string to_json(std::span<const Suppression> suppressions);

// SARIF 2.1.0. Files under the working directory are named relative to it.
std::string to_sarif(const Report& report);

// These throw std::runtime_error, saying where in the text the fault is.
Report parse_report(std::string_view text);
Settings parse_settings(std::string_view text);
std::vector<Suppression> parse_suppressions(std::string_view text);

}  // namespace softwarp::check
