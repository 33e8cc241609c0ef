// The program's own signal handlers beside softwarp's, in a process that has the preload.
#include <sys/resource.h>

#include <csetjmp>
#include <csignal>
#include <cstdlib>

#include "cuda/fixture.h"

namespace softwarp {
namespace {

struct Signals : InContext {
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    setenv("LD_PRELOAD", PRELOAD, 1);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0:handle_segv=0", 1);
  }

  void TearDown() override {
    unsetenv("LD_PRELOAD");
    unsetenv("ASAN_OPTIONS");
  }

  void start() {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    InContext::SetUp();
    EXPECT_OK(launch(kernel("empty"), {}));
    EXPECT_OK(cuCtxSynchronize());
  }

  void expect_kernel_fault() const {
    EXPECT_OK(launch(kernel("add"), {}, CUdeviceptr{0}, 1));
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  }

  // In assembly, since to C++ and its sanitizers a bad pointer is a mistake.
  static void fault() { asm volatile("cmpb $0, (%0)" : : "r"(uintptr_t{8}) : "cc"); }
};

TEST_F(Signals, TheProgramsHandlerGetsItsOwnFaultsButNotAKernels) {
  static sigjmp_buf recovery;
  static void* volatile address = nullptr;
  const auto body = [this] {
    start();
    struct sigaction own{};
    struct sigaction found{};
    own.sa_flags = SA_SIGINFO;
    own.sa_sigaction = [](int, siginfo_t* information, void*) {
      address = information->si_addr;
      siglongjmp(recovery, 1);
    };
    sigaction(SIGSEGV, &own, &found);
    EXPECT_EQ(found.sa_handler, SIG_DFL);
    if (sigsetjmp(recovery, 1) == 0) fault();
    EXPECT_EQ(address, reinterpret_cast<void*>(8));
    expect_kernel_fault();
    sigaction(SIGSEGV, nullptr, &found);
    EXPECT_EQ(found.sa_sigaction, own.sa_sigaction);
    std::exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(body(), testing::ExitedWithCode(0), "add");
}

TEST_F(Signals, ACrashReporterCanHandTheSignalBack) {
  const auto body = [this] {
    signal(SIGSEGV, [](int number) {
      EXPECT_EQ(write(STDERR_FILENO, "reported", 8), 8);
      signal(number, SIG_DFL);
      raise(number);
    });
    start();
    expect_kernel_fault();
    if (!HasFailure()) fault();
  };
  EXPECT_EXIT(body(), testing::KilledBySignal(SIGSEGV), "add.*reported$");
}

}  // namespace
}  // namespace softwarp
