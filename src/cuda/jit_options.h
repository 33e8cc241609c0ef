// The options that a program gives the PTX compiler, some of which carry results back.
#pragma once

#include <chrono>
#include <span>
#include <string_view>

#include "cuda/api.h"

namespace softwarp::cuda {

// Options that only tune a GPU's code are accepted, and change nothing.
class JitOptions {
 public:
  JitOptions(unsigned count, const CUjit_option* options, void** values);

  // Fills in the logs and the time taken. `errors` is empty after a success.
  void finish(std::string_view errors) const;

 private:
  void** find(CUjit_option option) const;
  void write_log(CUjit_option buffer_option, CUjit_option size_option, std::string_view text) const;

  std::span<const CUjit_option> options_;
  void** values_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace softwarp::cuda
