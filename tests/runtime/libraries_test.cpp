// Libraries, kernel handles, and a unit with many kernels.
#include "fixture.h"

// The profiler's header comes in a package of its own.
extern "C" cudaError_t cudaProfilerStart();
extern "C" cudaError_t cudaProfilerStop();

namespace softwarp {
namespace {

using ::testing::ElementsAre;

TEST_F(Runtime, ARegisteredKernelsHandleWorksInBothApis) {
  cudaKernel_t kernel = nullptr;
  EXPECT_OK(cudaGetKernel(&kernel, kernels::kStore));
  EXPECT_OK(cudaDeviceReset());
  int* out = zeroed(2);
  int value = 4;
  void* arguments[] = {static_cast<void*>(&out), &value};
  EXPECT_OK(cudaLaunchKernel(static_cast<const void*>(kernel), 1, 2, arguments));
  value = 9;
  EXPECT_OK(cuLaunchKernel(reinterpret_cast<CUfunction>(kernel), 1, 1, 1, 1, 1, 1, 0, nullptr,
                           arguments, nullptr));
  EXPECT_THAT(read(out, 2), ElementsAre(9, 5));
  EXPECT_EQ(cudaGetKernel(&kernel, &value), cudaErrorInvalidDeviceFunction);
}

TEST_F(Runtime, LoadsALibraryWithAManagedVariable) {
  cudaLibrary_t library = nullptr;
  EXPECT_OK(cudaLibraryLoadData(&library, R"(.version 7.0
.target sm_75
.address_size 64
.global .attribute(.managed) .u32 count = 7;
.entry next() { red.global.add.u32 [count], 1; })",
                                nullptr, nullptr, 0, nullptr, nullptr, 0));
  cudaKernel_t kernel = nullptr;
  EXPECT_EQ(cudaLibraryGetKernel(&kernel, library, "none"), cudaErrorSymbolNotFound);
  EXPECT_OK(cudaLibraryGetKernel(&kernel, library, "next"));
  EXPECT_OK(cudaLaunchKernel(static_cast<const void*>(kernel), 1, 3, nullptr));
  EXPECT_OK(cudaDeviceSynchronize());
  void* count = nullptr;
  ASSERT_EQ(cudaLibraryGetManaged(&count, nullptr, library, "count"), cudaSuccess);
  EXPECT_EQ(*static_cast<int*>(count), 10);
  EXPECT_OK(cudaLibraryUnload(library));
}

TEST_F(Runtime, KernelsThatAreParsedSinglyShareTheirVariables) {
  const int step = 3;
  EXPECT_OK(cudaMemcpyToSymbol(kernels::kStep, &step, sizeof step));
  EXPECT_EQ(kernels::add_multiples_of_step(), step * (20 * 21 / 2));
}

TEST_F(Runtime, ProfilerCallsSucceedWithNoProfiler) {
  EXPECT_OK(cudaProfilerStart());
  EXPECT_OK(cudaProfilerStop());
}

}  // namespace
}  // namespace softwarp
