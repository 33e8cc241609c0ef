#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace softwarp::test {

inline std::string read_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace softwarp::test
