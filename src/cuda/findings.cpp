// For the pytest plug-in, which reads the checker's reports between tests.
#include "check/checker.h"
#include "cuda/driver.h"

// Brings this process's report up to date. Returns 0 if it has none.
extern "C" [[gnu::visibility("default")]] int softwarp_save_findings();

int softwarp_save_findings() {
  try {
    softwarp::check::Checker* checker = softwarp::cuda::Driver::get().device.checker();
    if (checker != nullptr) checker->reporter().save();
    return checker != nullptr ? 1 : 0;
  } catch (...) {
    return 0;  // the driver is not in use
  }
}
