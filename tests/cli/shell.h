// Runs the real command, as a user would, in a folder of the test's own.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>

namespace softwarp::cli {

struct Outcome {
  int status = 0;  // minus the signal's number, if one ended it
  std::string out;
  std::string err;
};

// The folder starts with kernels.ptx, kernels.fatbin and sample.ptx.
class Shell : public ::testing::Test {
 protected:
  Shell();
  ~Shell() override;

  // `softwarp` is on the path, and no SOFTWARP_* variable is set.
  Outcome sh(const std::string& script) const;

  // The output of a script that must succeed quietly.
  std::string output(const std::string& script) const;

  // The message of a script that must end with `status`, and print nothing else.
  std::string refusal(const std::string& script, int status = 2) const;

  std::filesystem::path path(const std::string& name) const { return folder_ / "work" / name; }
  std::string read(const std::string& name) const;
  void write(const std::string& name, const std::string& bytes) const;

 private:
  std::filesystem::path folder_;
};

// A file as numpy.lib.format describes it, written without the code under test.
std::string npy_file(const std::string& dictionary, const std::string& contents, int version = 1);

template <class T>
std::string bytes_of(std::initializer_list<T> values) {
  return {reinterpret_cast<const char*>(values.begin()), values.size() * sizeof(T)};
}

}  // namespace softwarp::cli
