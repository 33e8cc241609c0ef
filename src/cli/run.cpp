// `softwarp run`: becomes the program, with our library first on its path.
#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "cli/commands.h"
#include "cli/trouble.h"

namespace softwarp::cli {
namespace {

// The command's own code is part of the library that programs load.
std::string library_folder() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&library_folder), &library);
  return std::filesystem::canonical(library.dli_fname).parent_path();
}

void prepend_library_path(const std::string& folder) {
  constexpr const char* kVariable = "LD_LIBRARY_PATH";
  if (folder.find_first_of(":;") != std::string::npos) {
    throw Trouble("{} cannot name {}, which has a colon or semicolon", kVariable, folder);
  }
  // An empty entry would stand for the working directory.
  const char* rest = std::getenv(kVariable);
  const std::string path = rest == nullptr || *rest == '\0' ? folder : folder + ":" + rest;
  setenv(kVariable, path.c_str(), 1);
}

}  // namespace

int run(const RunRequest& request) {
  if (request.command.empty()) throw Trouble("run needs a program; see `softwarp run --help`");
  apply_settings(request.settings);
  prepend_library_path(library_folder());

  std::vector<std::string> words = request.command;
  std::vector<char*> argv(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  execvp(argv[0], argv.data());

  const int error = errno;
  const std::string& program = words[0];
  fmt::print(stderr, "softwarp: cannot run {}: {}\n", program, std::strerror(error));
  if (error == ENOENT && program.find('/') == std::string::npos && access(argv[0], X_OK) == 0) {
    fmt::print(stderr, "softwarp: for the one in this folder, write ./{}\n", program);
  }
  return error == ENOENT ? kExitNotFound : kExitCannotExecute;
}

}  // namespace softwarp::cli
