// A static function with the name of one of the runtime's, as CUDA 12's headers make. It is the
// program's own, and must be left alone.
#include <cstdlib>

extern "C" {
[[gnu::noipa]] static int cudaLaunchKernel() { return 77; }
}

[[gnu::constructor]] static void check_namesake() {
  if (cudaLaunchKernel() != 77) std::abort();
}
