#include "check/folder.h"

#include <fstream>
#include <set>
#include <sstream>

namespace softwarp::check {
namespace {

constexpr const char* kSettingsName = "settings";
constexpr const char* kReportEnding = ".report";

bool write_whole(const std::filesystem::path& path, const std::string& text) {
  const std::filesystem::path draft = path.string() + ".draft";
  std::ofstream file(draft);
  file << text;
  file.close();
  return file.good() && std::rename(draft.c_str(), path.c_str()) == 0;
}

std::string read_whole(const std::filesystem::path& path) {
  std::ostringstream text;
  if (text << std::ifstream(path).rdbuf()) return text.str();
  throw std::runtime_error("cannot read " + path.string());
}

}  // namespace

void leave_settings(const std::filesystem::path& folder, const Settings& settings) {
  if (write_whole(folder / kSettingsName, to_json(settings))) return;
  throw std::runtime_error("cannot write in " + folder.string());
}

Settings read_settings(const std::filesystem::path& folder) {
  return parse_settings(read_whole(folder / kSettingsName));
}

Report collect_reports(const std::filesystem::path& folder) {
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == kReportEnding) paths.insert(entry.path());
  }
  Report all;
  for (const std::filesystem::path& path : paths) all.merge(parse_report(read_whole(path)));
  return all;
}

bool leave_report(const std::filesystem::path& folder, const std::string& name,
                  const Report& report) {
  return write_whole(folder / (name + kReportEnding), to_json(report));
}

}  // namespace softwarp::check
