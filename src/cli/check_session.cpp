#include "cli/check_session.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "check/folder.h"
#include "cli/staged_file.h"
#include "cli/text.h"
#include "cli/trouble.h"
#include "image/input_file.h"

namespace softwarp::cli {
namespace {

constexpr size_t kLargestSuppressionFile = 16 << 20;

check::Kinds parse_kinds(const std::vector<std::string>& lists) {
  check::Kinds kinds;
  for (const std::string& list : lists) {
    for (const std::string_view name : split(list, ","))
      kinds.set(static_cast<u8>(check::parse_kind(name)));
  }
  return kinds;
}

std::vector<check::Suppression> read_suppressions(const std::string& path) {
  const image::InputFile file(path);
  const std::string_view text = file.bytes();
  if (text.size() > kLargestSuppressionFile) {
    throw Trouble("{}: a suppression file may have {} bytes at most", path,
                  kLargestSuppressionFile);
  }
  if (text.find('\0') != text.npos)
    throw Trouble("{}: a suppression file must be UTF-8 text", path);
  try {
    return check::parse_suppressions(text);
  } catch (const std::runtime_error& error) {
    throw Trouble("{}: {}", path, error.what());
  }
}

check::Settings settings_from(const CheckOptions& options) {
  check::Settings settings{.kernels = options.kernels};
  if (!options.only.empty()) settings.kinds = parse_kinds(options.only);
  if (options.leaks) settings.kinds.set(static_cast<u8>(check::Kind::Leak));
  settings.kinds &= ~parse_kinds(options.skip);
  for (const std::string& path : options.suppressions) {
    std::ranges::move(read_suppressions(path), std::back_inserter(settings.suppressions));
  }
  if (!options.deadlock_timeout.empty()) {
    settings.deadlock_seconds = static_cast<double>(blame("--deadlock-timeout", [&] {
      const u64 seconds = parse_count(options.deadlock_timeout);
      if (seconds == 0) throw Trouble("it must be at least 1");
      return seconds;
    }));
  }
  return settings;
}

void write_whole(const std::string& path, const std::string& text) {
  StagedFile file(path);
  file.write(std::as_bytes(std::span(text)));
  file.commit();
}

// A child's own standard error may have been swallowed, so each finding is named again.
void print_summary(const check::Report& report) {
  std::string text = report.findings.empty() ? "" : "\n";
  for (const check::Finding& finding : report.findings) {
    text += fmt::format("{} ({})\n", headline_of(finding),
                        finding.count == 1 ? "once" : fmt::format("{} times", finding.count));
  }
  text +=
      fmt::format("softwarp: {}, {}{} in {} checked launch{}\n", counted(report.errors(), "error"),
                  counted(report.findings.size() - report.errors(), "warning"),
                  report.suppressed == 0 ? "" : fmt::format(", {} suppressed", report.suppressed),
                  report.launches, report.launches == 1 ? "" : "es");
  std::fflush(stdout);
  std::fputs(text.c_str(), stderr);
}

}  // namespace

CheckSession::CheckSession(const CheckOptions& options) : options_(options) {
  const check::Settings settings = settings_from(options);
  // Only a trial: a draft that stayed open would be left behind if the run were killed.
  for (const std::string& path : {options.json, options.sarif, options.write_suppressions}) {
    if (!path.empty()) const StagedFile trial(path);
  }
  const std::string& list = options.write_suppressions;
  if (std::filesystem::exists(list) && !std::filesystem::is_empty(list))
    kept_ = read_suppressions(list);
  std::string name =
      std::filesystem::absolute(std::filesystem::temp_directory_path()) / "softwarp-check-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw Trouble("cannot make {}: {}", name, std::strerror(errno));
  folder_ = name;
  check::leave_settings(folder_, settings);
  apply_settings({{"check", name}});
}

CheckSession::~CheckSession() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

bool CheckSession::finish() {
  const check::Report report = check::collect_reports(folder_);
  print_summary(report);
  if (!options_.json.empty()) write_whole(options_.json, to_json(report));
  if (!options_.sarif.empty()) write_whole(options_.sarif, to_sarif(report));
  if (!options_.write_suppressions.empty()) write_suppressions(report);
  return report.errors() > 0;
}

void CheckSession::write_suppressions(const check::Report& report) {
  for (const check::Finding& finding : report.findings) {
    const auto matches = [&](const check::Suppression& each) { return each.matches(finding); };
    if (std::ranges::none_of(kept_, matches)) kept_.push_back(check::suppression_for(finding));
  }
  write_whole(options_.write_suppressions, check::to_json(kept_));
}

}  // namespace softwarp::cli
