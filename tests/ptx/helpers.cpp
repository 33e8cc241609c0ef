#include "ptx/helpers.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace softwarp::ptx {
namespace {

std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace

Module parse_text(std::string text) { return parse({"test.ptx", std::move(text)}); }

std::string kernel_with(const std::string& body) {
  return kHead + ".entry k() {\n" + body + "\n}\n";
}

std::optional<Diagnostic> refusal_of(std::string text) {
  try {
    parse_text(std::move(text));
    return std::nullopt;
  } catch (const Error& error) {
    return error.diagnostic();
  }
}

std::string verdict_on(std::string text) {
  const std::optional<Diagnostic> refusal = refusal_of(std::move(text));
  return refusal ? refusal->message : "accepted";
}

std::string read_case_file(const std::string& name) { return read_file(TEST_DIR "/cases/" + name); }

std::string ptxas_objections(const std::string& text) {
  const std::string stem =
      std::filesystem::temp_directory_path() / ("softwarp-ptx-test-" + std::to_string(getpid()));
  std::ofstream(stem + ".ptx") << text;
  // A virtual architecture stops ptxas once it has checked the text.
  const std::string command =
      "'" PTXAS "' -arch=compute_100a -o /dev/null '" + stem + ".ptx' 2>'" + stem + ".log'";
  const int status = std::system(command.c_str());
  const std::string log = read_file(stem + ".log");
  std::filesystem::remove(stem + ".ptx");
  std::filesystem::remove(stem + ".log");
  return status == 0 ? "" : "ptxas failed: " + log;
}

}  // namespace softwarp::ptx
