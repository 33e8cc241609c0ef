#include "support/ptxas.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/files.h"

namespace softwarp::test {
namespace {

std::string temporary_file(std::string_view extension) {
  return std::filesystem::temp_directory_path() /
         fmt::format("softwarp-ptxas-{}.{}", getpid(), extension);
}

}  // namespace

std::string ptxas_objections(const ptx::Source& source) {
  const std::string input = temporary_file("ptx");
  const std::string object = temporary_file("o");
  const std::string log = temporary_file("log");
  std::ofstream(input) << source.text;

  // A virtual architecture is checked like a real one, but no machine code is made for it.
  const std::string command =
      fmt::format("'{}' -arch=compute_100a -o '{}' '{}' >'{}' 2>&1", PTXAS, object, input, log);
  const bool accepted = std::system(command.c_str()) == 0;
  const std::string output = read_file(log);
  std::filesystem::remove(object);
  std::filesystem::remove(log);
  if (!accepted)
    return fmt::format("ptxas refuses {}, kept as {}:\n{}", source.name, input, output);
  std::filesystem::remove(input);
  return "";
}

bool ptxas_refuses(const ptx::Source& source) {
  const bool refuses = !ptxas_objections(source).empty();
  std::filesystem::remove(temporary_file("ptx"));
  return refuses;
}

}  // namespace softwarp::test
