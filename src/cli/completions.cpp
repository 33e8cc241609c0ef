#include "cli/completions.h"

#include <fmt/format.h>

namespace softwarp::cli {
namespace {

// Where it offers nothing, the shell completes the names of files.
constexpr const char* kBash = R"(_softwarp() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} words=
  if ((COMP_CWORD == 1)); then
    words='{}--help --version'
  elif [[ $word == -* ]]; then
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _softwarp softwarp
)";

std::string for_bash(std::span<const CommandWords> commands) {
  std::string names;
  std::string cases;
  for (const auto& [name, options] : commands) {
    names += name + " ";
    cases += fmt::format("      {}) words='--{}' ;;\n", name, fmt::join(options, " --"));
  }
  return fmt::format(kBash, names, cases);
}

std::string for_fish(std::span<const CommandWords> commands) {
  std::string script;
  for (const auto& [name, options] : commands) {
    script += fmt::format("complete -c softwarp -n __fish_use_subcommand -f -a {}\n", name);
    script += fmt::format("complete -c softwarp -n '__fish_seen_subcommand_from {}' -l {}\n", name,
                          fmt::join(options, " -l "));
  }
  return script;
}

}  // namespace

std::string completion_script(std::string_view shell, std::span<const CommandWords> commands) {
  if (shell == "fish") return for_fish(commands);
  return (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") +
         for_bash(commands);
}

}  // namespace softwarp::cli
