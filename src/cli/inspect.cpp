// `softwarp inspect`: what is in a file, without running any of it.
#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/report.h"

namespace softwarp::cli {
namespace {

void print_ptx(const ptx::Source& source) {
  fmt::print("{}{}", source.text, source.text.ends_with('\n') ? "" : "\n");
}

}  // namespace

int inspect(const InspectRequest& request) {
  FileModules modules(request.file, apply_settings(request.settings).architecture);
  const std::vector<image::Unit>& units = modules.units();
  if (request.ptx) {
    for (const image::Unit& unit : units) print_ptx(modules.source_of(unit));
    return kExitSuccess;
  }

  int status = kExitSuccess;
  std::vector<ModuleReport> for_json;
  for (const image::Unit& unit : units) {
    ModuleReport report = make_report(unit, modules);
    if (report.error) {
      std::fflush(stdout);
      fmt::print(stderr, "{}", ptx::render(*report.error));
      status = kExitTrouble;
    }
    if (request.json) {
      for_json.push_back(std::move(report));
    } else if (report.module) {
      fmt::print("{}{}", &unit == &units.front() ? "" : "\n", to_text(report));
    }
  }
  if (request.json) fmt::print("{}", to_json(request.file, for_json));
  return status;
}

}  // namespace softwarp::cli
