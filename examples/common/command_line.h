// What each example's `main` needs: options, numbers, and errors as one line of text.
#pragma once

#include <getopt.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace example {

// An error whose message is its parts, one after the other.
template <class... Parts>
std::runtime_error error(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return std::runtime_error(text.str());
}

// Nothing unless the whole text is a number that T can hold.
template <class T>
std::optional<T> to_number(std::string_view text) {
  if (text.size() > 1 && text[0] == '+') text.remove_prefix(1);
  T value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (status != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

struct Option {
  const char* name;
  bool takes_value;
  std::function<void(const char* value)> set;
};

inline Option flag(const char* name, bool& target) {
  return {name, false, [&target](const char*) { target = true; }};
}

inline Option text_option(const char* name, std::string& target) {
  return {name, true, [&target](const char* value) { target = value; }};
}

template <class T>
Option number_option(const char* name, T& target, std::common_type_t<T> least,
                     std::common_type_t<T> most) {
  return {name, true, [=, &target](const char* value) {
            const std::optional<T> number = to_number<T>(value);
            if (!number || !(*number >= least && *number <= most)) {
              throw error("--", name, " takes a number from ", least, " to ", most, ", not '",
                          value, "'");
            }
            target = *number;
          }};
}

// Sets the options, and returns the other arguments. For --help, prints `usage` and exits.
inline std::vector<std::string> parse_command_line(int argc, char** argv, const char* usage,
                                                   const std::vector<Option>& options) {
  std::vector<option> table;
  table.reserve(options.size() + 2);
  for (const Option& each : options) {
    table.push_back({each.name, each.takes_value ? required_argument : no_argument, nullptr, 0});
  }
  table.push_back({"help", no_argument, nullptr, 'h'});
  table.push_back({});
  opterr = 0;
  int index = 0;
  for (int found = 0; (found = getopt_long(argc, argv, ":h", table.data(), &index)) != -1;) {
    if (found == 'h') {
      std::fputs(usage, stdout);
      std::exit(EXIT_SUCCESS);
    }
    if (found == ':') throw error(argv[optind - 1], " needs a value");
    if (found != 0 && optopt != 0) throw error("unknown option '-", char(optopt), "'; see --help");
    if (found != 0) throw error("unknown option '", argv[optind - 1], "'; see --help");
    options[index].set(optarg);
  }
  return {argv + optind, argv + argc};
}

// Returns the program's exit status.
template <class Work>
int report_errors(const char* program, Work work) {
  try {
    work();
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw error("cannot write to standard output");
    return EXIT_SUCCESS;
  } catch (const std::bad_alloc&) {
    std::fprintf(stderr, "%s: error: out of memory\n", program);
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s: error: %s\n", program, failure.what());
  }
  return EXIT_FAILURE;
}

}  // namespace example
