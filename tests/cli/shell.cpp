#include "shell.h"

#include <sys/wait.h>

#include <cstdlib>

#include "support/files.h"

namespace softwarp::cli {

Shell::Shell() {
  std::string name = ::testing::TempDir() + "softwarp-cli-XXXXXX";
  folder_ = mkdtemp(name.data());
  std::filesystem::copy(INPUT_DIR, path(""));
  std::filesystem::copy(TEST_DIR "/sample.ptx", path(""));
}

Shell::~Shell() { std::filesystem::remove_all(folder_); }

Outcome Shell::sh(const std::string& script) const {
  setenv("TEST_FOLDER", folder_.c_str(), 1);
  setenv("TEST_SCRIPT", script.c_str(), 1);
  setenv("TEST_BIN", BIN_DIR, 1);
  const int status = std::system(
      R"(unset CUDA_CACHE_DISABLE $(env | grep -o '^SOFTWARP_[A-Z_]*')
         export XDG_CACHE_HOME="$TEST_FOLDER/cache"
         PATH="$TEST_BIN:$PATH"
         cd "$TEST_FOLDER/work" && exec </dev/null >../out 2>../err && eval "$TEST_SCRIPT")");
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read("../out"),
          read("../err")};
}

std::string Shell::output(const std::string& script) const {
  const Outcome outcome = sh(script);
  EXPECT_EQ(outcome.status, 0) << script;
  EXPECT_EQ(outcome.err, "") << script;
  return outcome.out;
}

std::string Shell::refusal(const std::string& script, int status) const {
  const Outcome outcome = sh(script);
  EXPECT_EQ(outcome.status, status) << script << "\n" << outcome.err;
  EXPECT_EQ(outcome.out, "") << script;
  return outcome.err;
}

std::string Shell::read(const std::string& name) const { return test::read_file(path(name)); }

void Shell::write(const std::string& name, const std::string& bytes) const {
  std::ofstream(path(name), std::ios::binary) << bytes;
}

std::string npy_file(const std::string& dictionary, const std::string& contents, int version) {
  const size_t size_bytes = version == 1 ? 2 : 4;
  std::string header = dictionary;
  while ((8 + size_bytes + header.size() + 1) % 64 != 0) header += ' ';
  header += '\n';
  return "\x93NUMPY" + std::string{static_cast<char>(version), 0} +
         bytes_of({header.size()}).substr(0, size_bytes) + header + contents;
}

}  // namespace softwarp::cli
