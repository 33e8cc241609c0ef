#include "ptx/helpers.h"

#include "support/files.h"

namespace softwarp::ptx {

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

std::string read_case_file(const std::string& name) {
  return test::read_file(TEST_DIR "/cases/" + name);
}

}  // namespace softwarp::ptx
