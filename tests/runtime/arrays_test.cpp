// What the runtime adds to the driver's arrays and objects: its own descriptions, units and errors.
#include <array>
#include <cstring>
#include <numeric>

#include "fixture.h"

namespace softwarp {
namespace {

using testing::ElementsAre;
using RuntimeArrays = Runtime;

cudaArray_t array_of(const cudaChannelFormatDesc& channels, cudaExtent extent) {
  cudaArray_t array = nullptr;
  EXPECT_OK(cudaMalloc3DArray(&array, &channels, extent));
  return array;
}

TEST_F(RuntimeArrays, FormatsAreTheDrivers) {
  const auto check = [](cudaChannelFormatDesc channels, CUarray_format format, unsigned count) {
    cudaArray_t array = array_of(channels, {4, 2, 0});
    CUDA_ARRAY_DESCRIPTOR own{.Format = CU_AD_FORMAT_MAX};
    EXPECT_OK(cuArrayGetDescriptor(&own, reinterpret_cast<CUarray>(array)));
    EXPECT_EQ(own.Format, format);
    EXPECT_EQ(own.NumChannels, count);
    cudaChannelFormatDesc reported{};
    cudaExtent extent{};
    EXPECT_OK(cudaArrayGetInfo(&reported, &extent, nullptr, array));
    EXPECT_EQ(std::memcmp(&reported, &channels, sizeof channels), 0);
    EXPECT_THAT((std::array{extent.width, extent.height, extent.depth}), ElementsAre(4, 2, 0));
    EXPECT_OK(cudaFreeArray(array));
  };
  check(cudaCreateChannelDesc<uchar4>(), CU_AD_FORMAT_UNSIGNED_INT8, 4);
  check(cudaCreateChannelDesc<int2>(), CU_AD_FORMAT_SIGNED_INT32, 2);
  check(cudaCreateChannelDescHalf(), CU_AD_FORMAT_HALF, 1);
  check(cudaCreateChannelDesc<cudaChannelFormatKindSignedNormalized16X2>(),
        CU_AD_FORMAT_SNORM_INT16X2, 2);

  cudaArray_t array = nullptr;
  for (const cudaChannelFormatDesc& bad :
       {cudaChannelFormatDesc{32, 32, 32, 0, cudaChannelFormatKindFloat},
        {8, 0, 0, 0, cudaChannelFormatKindFloat},
        {8, 16, 0, 0, cudaChannelFormatKindSigned},
        {8, 0, 0, 0, cudaChannelFormatKindNone}}) {
    EXPECT_EQ(cudaMallocArray(&array, &bad, 4), cudaErrorInvalidChannelDescriptor);
  }
  EXPECT_OK(cudaFreeArray(nullptr));
}

TEST_F(RuntimeArrays, ABoxIsCountedInTexelsButAPointersCornerInBytes) {
  std::array<int, 24> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  cudaArray_t volume = array_of(cudaCreateChannelDesc<int>(), {4, 3, 2});
  cudaMemcpy3DParms copy{.srcPtr = {numbers.data(), 16, 4, 3},
                         .dstArray = volume,
                         .extent = {4, 3, 2},
                         .kind = cudaMemcpyHostToDevice};
  EXPECT_OK(cudaMemcpy3D(&copy));
  int* out = zeroed(4);
  copy = {.srcArray = volume,
          .srcPos = {1, 2, 1},
          .dstPos = {4, 0, 0},
          .dstPtr = {out, 16, 4, 1},
          .extent = {2, 1, 1},
          .kind = cudaMemcpyDefault};
  EXPECT_OK(cudaMemcpy3DAsync(&copy));
  EXPECT_THAT(read(out, 4), ElementsAre(0, 21, 22, 0));

  copy.dstArray = volume;
  EXPECT_EQ(cudaMemcpy3D(&copy), cudaErrorInvalidValue);
  copy.dstPtr = {};
  copy.dstPos = {};
  copy.dstArray = array_of(cudaCreateChannelDesc<short>(), {8, 8, 8});
  EXPECT_EQ(cudaMemcpy3D(&copy), cudaErrorInvalidValue);
}

TEST_F(RuntimeArrays, RunsCrossRowsButRectanglesDoNot) {
  const std::array<int, 6> numbers = {1, 2, 3, 4, 5, 6};
  cudaArray_t first = array_of(cudaCreateChannelDesc<int>(), {3, 2, 0});
  cudaArray_t second = array_of(cudaCreateChannelDesc<int>(), {2, 2, 0});
  EXPECT_OK(cudaMemcpyToArray(first, 0, 0, numbers.data(), 24, cudaMemcpyHostToDevice));
  EXPECT_OK(cudaMemcpy2DArrayToArray(second, 0, 0, first, 4, 0, 8, 2));
  int* out = zeroed(6);
  EXPECT_OK(cudaMemcpy2DFromArrayAsync(out, 12, second, 0, 0, 8, 2, cudaMemcpyDeviceToDevice));
  EXPECT_THAT(read(out, 6), ElementsAre(2, 3, 0, 5, 6, 0));

  EXPECT_EQ(cudaMemcpyFromArray(out, first, 4, 1, 12, cudaMemcpyDefault), cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpy2DToArray(first, 8, 0, out, 8, 8, 1, cudaMemcpyDefault),
            cudaErrorInvalidValue);
  EXPECT_EQ(cudaMemcpy2DToArray(first, 0, 0, out, 4, 8, 2, cudaMemcpyDefault),
            cudaErrorInvalidPitchValue);
  EXPECT_EQ(cudaMemcpyToArray(first, 0, 0, out, 4, cudaMemcpyDeviceToHost),
            cudaErrorInvalidMemcpyDirection);
}

TEST_F(RuntimeArrays, ObjectsReportTheirDescriptionsToBothApis) {
  const cudaResourceDesc resource{
      .resType = cudaResourceTypePitch2D,
      .res = {.pitch2D = {zeroed(64), cudaCreateChannelDesc<uchar2>(), 5, 2, 64}}};
  cudaTextureDesc sampling{.addressMode = {cudaAddressModeMirror, cudaAddressModeBorder},
                           .filterMode = cudaFilterModeLinear,
                           .sRGB = 1,
                           .borderColor = {1, 2, 3, 4},
                           .normalizedCoords = 1};
  cudaTextureObject_t texture = 0;
  EXPECT_EQ(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr),
            cudaErrorInvalidFilterSetting);
  sampling.readMode = cudaReadModeNormalizedFloat;
  EXPECT_OK(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));

  cudaTextureDesc reported{};
  EXPECT_OK(cudaGetTextureObjectTextureDesc(&reported, texture));
  EXPECT_EQ(reported.addressMode[1], cudaAddressModeBorder);
  EXPECT_EQ(reported.readMode, cudaReadModeNormalizedFloat);
  EXPECT_EQ(reported.sRGB, 1);
  EXPECT_THAT(reported.borderColor, ElementsAre(1, 2, 3, 4));
  CUDA_TEXTURE_DESC own{};
  EXPECT_OK(cuTexObjectGetTextureDesc(&own, texture));
  EXPECT_EQ(own.flags, CU_TRSF_SRGB | CU_TRSF_NORMALIZED_COORDINATES);

  // CUDA 12's description ends before `flags`.
  cudaResourceDesc memory{.flags = 77};
  EXPECT_OK(cudaGetTextureObjectResourceDesc(&memory, texture));
  EXPECT_EQ(memory.res.pitch2D.devPtr, resource.res.pitch2D.devPtr);
  EXPECT_EQ(memory.res.pitch2D.desc.y, 8);
  EXPECT_EQ(memory.flags, 77U);

  cudaResourceViewDesc view{};
  cudaSurfaceObject_t surface = 0;
  EXPECT_EQ(cudaGetTextureObjectResourceViewDesc(&view, texture), cudaErrorInvalidValue);
  EXPECT_EQ(cudaCreateSurfaceObject(&surface, &resource), cudaErrorInvalidValue);
  EXPECT_OK(cudaDeviceReset());
  EXPECT_EQ(cudaDestroyTextureObject(texture), cudaErrorInvalidValue);
}

}  // namespace
}  // namespace softwarp
