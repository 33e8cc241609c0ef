// The options that a program gives the PTX compiler, some of which carry results back.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "cuda/api.h"

namespace softwarp::cuda {

// Options that only tune a GPU's code are accepted, and change nothing. Of the program's arrays,
// only the places for results are used after the constructor.
class JitOptions {
 public:
  JitOptions(unsigned count, const CUjit_option* options, void** values);

  // Does the work, and then fills in the logs and the time taken, whether or not it throws.
  void run(const std::function<void()>& work) const;

 private:
  struct Log {
    void write(std::string_view text) const;

    std::span<char> buffer;
    void** size = nullptr;
  };

  Log info_;
  Log errors_;
  void** wall_time_ = nullptr;
};

}  // namespace softwarp::cuda
