// Reserving addresses, and mapping physical memory into them.
#include <unistd.h>

#include "cuda/fixture.h"

namespace softwarp {
namespace {

using Handle = CUmemGenericAllocationHandle;
constexpr CUmemLocation kDevice{CU_MEM_LOCATION_TYPE_DEVICE, 0};
constexpr auto kFile = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr CUresult kInvalid = CUDA_ERROR_INVALID_VALUE;

// Has a reservation of four granules.
struct VirtualMemory : InContext {
  void SetUp() override {
    InContext::SetUp();
    ASSERT_OK(
        cuMemGetAllocationGranularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    ASSERT_OK(cuMemAddressReserve(&base, 4 * granule, 0, 0, 0));
  }

  void TearDown() override {
    for (size_t i = 0; i < 4; ++i) cuMemUnmap(at(i), granule);
    EXPECT_OK(cuMemAddressFree(base, 4 * granule));
    InContext::TearDown();
  }

  CUdeviceptr at(size_t index) const { return base + index * granule; }

  Handle create() const {
    Handle handle = 0;
    EXPECT_OK(cuMemCreate(&handle, granule, &properties, 0));
    return handle;
  }

  CUresult allow(size_t index, size_t count, CUmemAccess_flags flags) const {
    const CUmemAccessDesc access{kDevice, flags};
    return cuMemSetAccess(at(index), count * granule, &access, 1);
  }

  // The mapping is left as the memory's owner.
  void map(size_t index, Handle handle) const {
    EXPECT_OK(cuMemMap(at(index), granule, 0, handle, 0));
    EXPECT_OK(cuMemRelease(handle));
    EXPECT_OK(allow(index, 1, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
  }

  static std::uint64_t attribute(CUpointer_attribute which, CUdeviceptr address) {
    std::uint64_t value = 0;
    EXPECT_OK(cuPointerGetAttribute(&value, which, address));
    return value;
  }

  CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = kDevice};
  size_t granule = 0;
  CUdeviceptr base = 0;
};

TEST_F(VirtualMemory, MappingsThatTouchAreOneBuffer) {
  map(0, create());
  map(1, create());
  const Words words{1, 2, 3, 4};
  EXPECT_OK(cuMemcpyHtoD(at(1) - 8, words.data(), 16));
  EXPECT_OK(launch(kernel("add"), {.threads = 4}, at(1) - 8, 10));
  EXPECT_EQ(download(at(1) - 8, 4), (Words{11, 12, 13, 14}));
  EXPECT_EQ(cuMemcpyHtoD(at(2) - 8, words.data(), 16), kInvalid);
  EXPECT_EQ(cuMemcpy(at(3), at(0), 4), kInvalid);

  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, at(1)), base);
  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, at(3)), 4 * granule);
  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, at(1) + 4), at(1));
  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_MAPPED, at(1)), 1U);
  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_MAPPED, at(2)), 0U);
  EXPECT_OK(cuMemUnmap(base, 2 * granule));
}

TEST_F(VirtualMemory, MemoryMappedTwiceIsTheSameMemoryUntilItsLastMappingGoes) {
  size_t before = 0;
  size_t after = 0;
  EXPECT_OK(cuMemGetInfo(&before, nullptr));
  const Handle original = create();
  map(0, original);
  Handle again = 0;
  EXPECT_OK(cuMemRetainAllocationHandle(&again, reinterpret_cast<void*>(base + 100)));
  EXPECT_EQ(again, original);
  map(2, again);
  EXPECT_EQ(cuMemRelease(again), kInvalid);

  EXPECT_OK(launch(kernel("add"), {}, at(0) + 40, 7));
  EXPECT_OK(cuMemUnmap(at(0), granule));
  EXPECT_EQ(download(at(2) + 40, 1), Words{7});
  EXPECT_OK(cuMemGetInfo(&after, nullptr));
  EXPECT_EQ(after, before - granule);
  EXPECT_OK(cuMemUnmap(at(2), granule));
  EXPECT_OK(cuMemGetInfo(&after, nullptr));
  EXPECT_EQ(after, before);
}

TEST_F(VirtualMemory, CopiesAndKernelsKeepToTheAccessThatWasGiven) {
  const Handle handle = create();
  unsigned long long flags = 99;
  std::uint32_t word = 1;
  EXPECT_OK(cuMemMap(base, granule, 0, handle, 0));
  EXPECT_OK(cuMemRelease(handle));
  EXPECT_OK(cuMemGetAccess(&flags, &kDevice, base));
  EXPECT_EQ(flags, CU_MEM_ACCESS_FLAGS_PROT_NONE);
  EXPECT_EQ(cuMemcpyDtoH(&word, base, 4), kInvalid);
  EXPECT_EQ(cuStreamWaitValue32(nullptr, base, 0, CU_STREAM_WAIT_VALUE_EQ), kInvalid);

  EXPECT_OK(allow(0, 1, CU_MEM_ACCESS_FLAGS_PROT_READ));
  EXPECT_OK(cuMemcpyDtoH(&word, base, 4));
  EXPECT_OK(cuStreamWaitValue32(nullptr, base, word, CU_STREAM_WAIT_VALUE_EQ));
  EXPECT_EQ(cuMemsetD8(base, 0, 1), kInvalid);
  EXPECT_EQ(cuStreamWriteValue32(nullptr, base, 0, 0), kInvalid);
  standard_error_of([&] {
    EXPECT_OK(launch(kernel("add"), {}, base, 1));
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  });
}

TEST_F(VirtualMemory, ADescriptorKeepsTheMemoryAndSaysWhatItIs) {
  int descriptor = -1;
  Handle handle = create();
  EXPECT_EQ(cuMemExportToShareableHandle(&descriptor, handle, kFile, 0), kInvalid);
  EXPECT_OK(cuMemRelease(handle));

  properties.requestedHandleTypes = kFile;
  handle = create();
  EXPECT_OK(cuMemExportToShareableHandle(&descriptor, handle, kFile, 0));
  map(0, handle);
  EXPECT_OK(cuMemsetD32(at(1) - 4, 42, 1));
  EXPECT_OK(cuMemUnmap(at(0), granule));

  void* const by_value = reinterpret_cast<void*>(intptr_t{descriptor});
  CUmemoryPool pool = nullptr;
  EXPECT_EQ(cuMemPoolImportFromShareableHandle(&pool, by_value, kFile, 0), kInvalid);
  EXPECT_OK(cuMemImportFromShareableHandle(&handle, by_value, kFile));
  close(descriptor);
  CUmemAllocationProp found{};
  EXPECT_OK(cuMemGetAllocationPropertiesFromHandle(&found, handle));
  EXPECT_EQ(found.location.type, CU_MEM_LOCATION_TYPE_DEVICE);
  map(3, handle);
  EXPECT_EQ(download(at(4) - 4, 1), Words{42});
  EXPECT_EQ(attribute(CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, at(3)), kFile);
  EXPECT_EQ(cuMemImportFromShareableHandle(&handle, by_value, kFile), kInvalid);
}

TEST_F(VirtualMemory, ReservationsAreAlignedAndMayBeHuge) {
  constexpr size_t kGiga = size_t{1} << 30;
  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  EXPECT_OK(cuMemAddressReserve(&first, 1024 * kGiga, kGiga, 0, 0));
  EXPECT_EQ(first % kGiga, 0U);
  EXPECT_OK(cuMemAddressFree(first, 1024 * kGiga));
  EXPECT_OK(cuMemAddressReserve(&second, granule, 0, first + kGiga, 0));
  EXPECT_EQ(second, first + kGiga);
  EXPECT_OK(cuMemAddressFree(second, granule));
  EXPECT_EQ(cuMemAddressReserve(&first, kGiga << 30, 0, 0, 0), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cuMemAddressReserve(&first, 100, 0, 0, 0), kInvalid);
  EXPECT_EQ(cuMemAddressReserve(&first, granule, 3 * granule, 0, 0), kInvalid);
}

TEST_F(VirtualMemory, RefusesRangesThatDoNotFit) {
  Handle handle = 0;
  EXPECT_EQ(cuMemCreate(&handle, granule + 4096, &properties, 0), kInvalid);
  EXPECT_EQ(cuMemCreate(&handle, granule << 30, &properties, 0), CUDA_ERROR_OUT_OF_MEMORY);
  handle = create();
  map(1, create());
  EXPECT_EQ(cuMemMap(at(1), granule, 0, handle, 0), kInvalid);
  EXPECT_EQ(cuMemMap(at(2), 2 * granule, 0, handle, 0), kInvalid);
  EXPECT_EQ(cuMemMap(at(2) + 4096, granule, 0, handle, 0), kInvalid);
  EXPECT_EQ(cuMemMap(at(4), granule, 0, handle, 0), kInvalid);
  EXPECT_EQ(allow(1, 2, CU_MEM_ACCESS_FLAGS_PROT_READ), kInvalid);
  EXPECT_EQ(cuMemUnmap(at(1), granule / 2), kInvalid);
  EXPECT_EQ(cuMemFree(at(1)), kInvalid);
  EXPECT_EQ(cuMemAddressFree(base, 4 * granule), kInvalid);
  EXPECT_EQ(cuMemAddressFree(base, granule), kInvalid);
  EXPECT_OK(cuMemRelease(handle));
}

}  // namespace
}  // namespace softwarp
