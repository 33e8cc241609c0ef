// The folder through which `softwarp check` and its program's processes talk. The command leaves
// its settings there, and each process its report.
#pragma once

#include <filesystem>

#include "check/documents.h"

namespace softwarp::check {

// These throw std::runtime_error.
void leave_settings(const std::filesystem::path& folder, const Settings& settings);
Settings read_settings(const std::filesystem::path& folder);
Report collect_reports(const std::filesystem::path& folder);

// Replaces the report of that name, all at once. Returns false if it cannot.
bool leave_report(const std::filesystem::path& folder, const std::string& name,
                  const Report& report);

}  // namespace softwarp::check
