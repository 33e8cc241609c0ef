// cuLink*, cuLibrary* and cuKernel*.
#include <array>
#include <cstdio>
#include <fstream>

#include "fixture.h"

namespace softwarp {
namespace {

using testing::AllOf;

const std::string kHead = ".version 7.0\n.target sm_75\n.address_size 64\n";

// out[0] = scaled(secret), where each unit has a `secret` of its own.
const std::string kCaller = kHead + R"(.extern .func (.reg .u32 r) scaled(.reg .u32 x);
.global .u32 secret = 5;
.visible .global .u32 factor = 3;
.visible .entry run(.param .u64 out) {
  .reg .u32 v; .reg .u64 p;
  ld.global.u32 v, [secret];
  call (v), scaled, (v);
  ld.param.u64 p, [out];
  st.global.u32 [p], v;
})";

// x * factor + secret
const std::string kCallee = kHead + R"(.extern .global .u32 factor;
.global .u32 secret = 100;
.visible .func (.reg .u32 r) scaled(.reg .u32 x) {
  .reg .u32 f, s;
  ld.global.u32 f, [factor];
  ld.global.u32 s, [secret];
  mad.lo.u32 r, x, f, s;
})";

const std::string kCounter = kHead + R"(.visible .global .u32 count = 7;
.visible .entry next(.param .u64 out) {
  .reg .u32 v; .reg .u64 p;
  atom.global.add.u32 v, [count], 1;
  ld.param.u64 p, [out];
  st.global.u32 [p], v;
})";

Words result_of(CUfunction function, CUstream stream = nullptr) {
  const CUdeviceptr out = InContext::upload({0});
  EXPECT_OK(launch(function, {.stream = stream}, out));
  return InContext::download(out, 1);
}

CUfunction as_function(CUkernel kernel) { return reinterpret_cast<CUfunction>(kernel); }

CUlibrary load_library(const void* image) {
  CUlibrary library = nullptr;
  EXPECT_OK(cuLibraryLoadData(&library, image, nullptr, nullptr, 0, nullptr, nullptr, 0));
  return library;
}

CUkernel kernel_of(CUlibrary library, const char* name) {
  CUkernel kernel = nullptr;
  EXPECT_OK(cuLibraryGetKernel(&kernel, library, name));
  return kernel;
}

class Link : public InContext {
 public:
  void SetUp() override {
    InContext::SetUp();
    values = {log.data(), reinterpret_cast<void*>(log.size())};
    std::array options{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    ASSERT_OK(cuLinkCreate(2, options.data(), values.data(), &state));
  }

  CUresult add(std::string bytes, const char* name, CUjitInputType type = CU_JIT_INPUT_PTX) const {
    return cuLinkAddData(state, type, bytes.data(), bytes.size(), name, 0, nullptr, nullptr);
  }

  std::string complete() const {
    void* cubin = nullptr;
    size_t size = 0;
    EXPECT_OK(cuLinkComplete(state, &cubin, &size));
    return {static_cast<char*>(cubin), size};
  }

  std::string refusal() {
    void* cubin = nullptr;
    standard_error_of(
        [&] { EXPECT_EQ(cuLinkComplete(state, &cubin, nullptr), CUDA_ERROR_INVALID_PTX); });
    return log.data();
  }

  CUlinkState state = nullptr;
  std::array<char, 500> log{};
  std::array<void*, 2> values{};
};

TEST_F(Link, ResultLoadsAsAModuleAsALibraryAndFromAFile) {
  EXPECT_OK(add(kCaller, "caller"));
  EXPECT_OK(add(kCallee, "callee"));
  const std::string cubin = complete();
  EXPECT_OK(cuLinkDestroy(state));
  EXPECT_EQ(cuLinkDestroy(state), CUDA_ERROR_INVALID_HANDLE);

  ASSERT_OK(cuModuleLoadData(&module, cubin.data()));
  EXPECT_EQ(result_of(kernel("run")), Words{115});
  EXPECT_EQ(result_of(as_function(kernel_of(load_library(cubin.data()), "run"))), Words{115});

  const std::string path = BINARY_DIR "/linked.cubin";
  std::ofstream(path) << cubin;
  ASSERT_OK(cuModuleLoad(&module, path.c_str()));
  EXPECT_EQ(result_of(kernel("run")), Words{115});
  std::remove(path.c_str());
}

TEST_F(Link, TakesFilesAndFatbins) {
  EXPECT_OK(cuLinkAddFile(state, CU_JIT_INPUT_FATBINARY, BINARY_DIR "/kernels.fatbin", 0, nullptr,
                          nullptr));
  EXPECT_OK(add(kCaller, nullptr));
  EXPECT_OK(add(kCallee, nullptr));
  ASSERT_OK(cuModuleLoadData(&module, complete().data()));
  EXPECT_EQ(result_of(kernel("run")), Words{115});
  EXPECT_OK(launch(kernel("empty"), {}));
}

TEST_F(Link, TakesFromLibrariesOnlyWhatIsNeeded) {
  EXPECT_OK(add(kCounter, "unused", CU_JIT_INPUT_LIBRARY));
  EXPECT_OK(add(kCallee, "needed", CU_JIT_INPUT_LIBRARY));
  EXPECT_OK(add(kCallee, "again", CU_JIT_INPUT_LIBRARY));
  EXPECT_OK(add(kCaller, "caller"));
  ASSERT_OK(cuModuleLoadData(&module, complete().data()));
  EXPECT_EQ(result_of(kernel("run")), Words{115});
  CUfunction function = nullptr;
  EXPECT_EQ(cuModuleGetFunction(&function, module, "next"), CUDA_ERROR_NOT_FOUND);
}

TEST_F(Link, LogsUndefinedAndDuplicateSymbols) {
  EXPECT_OK(add(kCaller, "caller"));
  EXPECT_THAT(refusal(), HasSubstr("caller:4:29: error: undefined reference to 'scaled'"));
  EXPECT_OK(add(kCallee, "first"));
  EXPECT_OK(add(kCallee, "second"));
  EXPECT_THAT(refusal(),
              AllOf(HasSubstr("second:6:"), HasSubstr("'scaled' is already defined at first:6")));
}

TEST_F(Link, RefusesBadInputs) {
  standard_error_of([&] {
    EXPECT_EQ(add(kHead + "nonsense", "bad"), CUDA_ERROR_INVALID_PTX);
    EXPECT_THAT(log.data(), HasSubstr("bad:4:1"));
    EXPECT_EQ(add(read_file(BINARY_DIR "/kernels.cubin"), "c", CU_JIT_INPUT_CUBIN),
              CUDA_ERROR_NO_BINARY_FOR_GPU);
    EXPECT_EQ(add(kCaller, "n", CU_JIT_INPUT_NVVM), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(add(kCaller, "n", CU_JIT_NUM_INPUT_TYPES), CUDA_ERROR_INVALID_VALUE);
    EXPECT_EQ(cuLinkAddFile(state, CU_JIT_INPUT_PTX, BINARY_DIR "/none", 0, nullptr, nullptr),
              CUDA_ERROR_FILE_NOT_FOUND);
  });
}

using Libraries = InContext;

TEST_F(Libraries, HaveTheirOwnVariablesInEachContext) {
  auto* const library = load_library(kCounter.c_str());
  auto* const next = as_function(kernel_of(library, "next"));
  EXPECT_EQ(result_of(next), Words{7});
  EXPECT_EQ(result_of(next), Words{8});
  auto* const stream = new_stream();
  const CUdeviceptr out = upload({0});

  CUcontext other = nullptr;
  ASSERT_OK(cuCtxCreate(&other, nullptr, 0, 0));
  EXPECT_EQ(result_of(next), Words{7});
  EXPECT_OK(launch(next, {.stream = stream}, out));  // in the stream's context
  EXPECT_OK(cuCtxDestroy(other));

  CUdeviceptr count = 0;
  EXPECT_OK(cuLibraryGetGlobal(&count, nullptr, library, "count"));
  EXPECT_EQ(download(count, 1), Words{10});
  EXPECT_EQ(cuLibraryGetManaged(&count, nullptr, library, "count"), CUDA_ERROR_NOT_FOUND);
}

TEST_F(Libraries, AnswerWithoutAContext) {
  ASSERT_OK(cuCtxPopCurrent(nullptr));
  auto* const library = load_library(kCounter.c_str());
  CUkernel next = nullptr;
  unsigned count = 0;
  EXPECT_OK(cuLibraryGetKernelCount(&count, library));
  EXPECT_EQ(count, 1U);
  EXPECT_OK(cuLibraryEnumerateKernels(&next, 1, library));
  EXPECT_EQ(next, kernel_of(library, "next"));
  EXPECT_EQ(cuLibraryGetKernel(&next, library, "none"), CUDA_ERROR_NOT_FOUND);

  const char* name = nullptr;
  size_t offset = 1;
  size_t size = 0;
  CUlibrary owner = nullptr;
  EXPECT_OK(cuKernelGetName(&name, next));
  EXPECT_STREQ(name, "next");
  EXPECT_OK(cuKernelGetParamInfo(next, 0, &offset, &size));
  EXPECT_EQ(offset + size, 8U);
  EXPECT_OK(cuKernelGetLibrary(&owner, next));
  EXPECT_EQ(owner, library);
  CUfunction function = nullptr;
  EXPECT_EQ(cuKernelGetFunction(&function, next), CUDA_ERROR_INVALID_CONTEXT);
}

TEST_F(Libraries, AFunctionsAttributeOverridesItsKernels) {
  constexpr auto kLimit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  auto* const next = kernel_of(load_library(kCounter.c_str()), "next");
  CUfunction function = nullptr;
  const auto limits = [&] {
    std::pair both(0, 0);
    EXPECT_OK(cuKernelGetAttribute(&both.first, kLimit, next, 0));
    EXPECT_OK(cuFuncGetAttribute(&both.second, kLimit, function));
    return both;
  };
  EXPECT_OK(cuKernelSetAttribute(kLimit, 60000, next, 0));
  EXPECT_OK(cuKernelGetFunction(&function, next));
  EXPECT_EQ(limits(), std::pair(60000, 60000));
  EXPECT_OK(cuKernelSetAttribute(kLimit, 70000, next, 0));
  EXPECT_EQ(limits(), std::pair(70000, 70000));
  EXPECT_OK(cuFuncSetAttribute(function, kLimit, 100));
  EXPECT_OK(cuKernelSetAttribute(kLimit, 80000, next, 0));
  EXPECT_EQ(limits(), std::pair(80000, 100));
  EXPECT_EQ(cuKernelSetAttribute(kLimit, 1 << 20, next, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuKernelSetAttribute(kLimit, 0, next, 1), CUDA_ERROR_INVALID_DEVICE);
}

TEST_F(Libraries, EndTheirHandlesWhenUnloaded) {
  auto* const library = load_library(kCounter.c_str());
  auto* const next = kernel_of(library, "next");
  ASSERT_OK(cuLibraryGetModule(&module, library));
  auto* const function = kernel("next");
  EXPECT_EQ(cuModuleUnload(module), CUDA_ERROR_NOT_PERMITTED);
  EXPECT_OK(cuLibraryUnload(library));
  EXPECT_EQ(launch(function, {}, upload({0})), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(launch(as_function(next), {}, upload({0})), CUDA_ERROR_INVALID_HANDLE);
  EXPECT_EQ(cuLibraryUnload(library), CUDA_ERROR_INVALID_VALUE);
}

}  // namespace
}  // namespace softwarp
