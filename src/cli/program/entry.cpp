// Turns each kind of failure into a message and an exit status.
#include "entry.h"

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "cli/commands.h"
#include "cli/trouble.h"
#include "device/error.h"
#include "ptx/diagnostic.h"

namespace softwarp::cli {
namespace {

int status_for(device::Failure failure) {
  using enum device::Failure;
  const bool refused = failure == InvalidValue || failure == OutOfMemory || failure == InvalidPtx ||
                       failure == Unsupported;
  return refused ? kExitTrouble : kExitFault;
}

int fail(const std::exception& error, int status) {
  std::fprintf(stderr, "softwarp: %s\n", error.what());
  return status;
}

int dispatch_and_report(int argc, char** argv) {
  try {
    const int status = dispatch({argv + 1, argv + argc});
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      throw Trouble("cannot write to standard output: {}", std::strerror(errno));
    }
    return status;
  } catch (const ptx::Error& error) {
    std::fputs(error.what(), stderr);
    return kExitTrouble;
  } catch (const device::Error& error) {
    return fail(error, status_for(error.failure()));
  } catch (const std::exception& error) {
    return fail(error, kExitTrouble);
  }
}

}  // namespace
}  // namespace softwarp::cli

int softwarp_main(int argc, char** argv) { return softwarp::cli::dispatch_and_report(argc, argv); }
