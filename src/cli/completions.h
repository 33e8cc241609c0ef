// Scripts with which shells complete the command line.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace softwarp::cli {

struct CommandWords {
  std::string name;
  std::vector<std::string> options;  // the long ones, without their dashes
};

// `shell` is "bash", "zsh" or "fish".
std::string completion_script(std::string_view shell, std::span<const CommandWords> commands);

}  // namespace softwarp::cli
