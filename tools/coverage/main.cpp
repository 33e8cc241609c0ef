// Writes docs/coverage or, with --check, fails if a page there is stale.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "pages.h"

namespace softwarp::coverage {

std::string wrapped(const std::string& start, const std::vector<std::string>& names) {
  constexpr size_t kWidth = 100;
  std::string text = start;
  size_t column = start.size();
  for (const std::string& name : names) {
    const std::string item = fmt::format("`{}`{}", name, &name != &names.back() ? "," : "");
    const bool fits = column + 1 + item.size() <= kWidth;
    text += (fits ? " " : "\n  ") + item;
    column = (fits ? column + 1 : 2) + item.size();
  }
  return text + "\n";
}

namespace {

bool is_current(const std::filesystem::path& path, const std::string& page) {
  std::ostringstream saved;
  saved << std::ifstream(path).rdbuf();
  // Another toolkit's headers have other calls, so only the page's own can judge it.
  const bool names_toolkit = saved.str().find("headers of CUDA ") != std::string::npos;
  if (names_toolkit && saved.str().find("headers of " + toolkit()) == std::string::npos) {
    fmt::print("{} is not checked, since it was not made with {}\n", path.string(), toolkit());
    return true;
  }
  return saved.str() == page;
}

}  // namespace
}  // namespace softwarp::coverage

int main(int argc, char** argv) {
  using namespace softwarp::coverage;
  const bool checks = argc > 1 && std::string_view(argv[1]) == "--check";
  int status = 0;
  for (const auto& [name, page] :
       {std::pair("instructions.md", instructions_page()),
        std::pair("driver-api.md", driver_page()), std::pair("runtime-api.md", runtime_page())}) {
    const auto path = std::filesystem::path(PAGES) / name;
    if (checks ? is_current(path, page) : (std::ofstream(path) << page << std::flush).good()) {
      continue;
    }
    fmt::print(stderr, "{} {}\n", path.string(),
               checks ? "is stale; run ./dev coverage" : "cannot be written");
    status = 1;
  }
  return status;
}
