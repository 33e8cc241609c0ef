#include "device/libc.h"

#include <cstdio>

#include "device/output.h"
#include "flow/program.h"

namespace softwarp::device {

void Libc::prepare_for(const flow::Program& program) {
  if (program.prints) has_printing_kernels_ = true;
  if (program.uses_heap) heap_.open();
}

void Libc::print(std::string_view text) { queue_output(text); }

void Libc::print_error(std::string_view text) {
  flush_output();
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace softwarp::device
