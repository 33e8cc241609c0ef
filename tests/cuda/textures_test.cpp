// Arrays, texture and surface objects, and references bound to arrays.
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "cuda/fixture.h"

namespace softwarp {
namespace {

using Point = std::array<float, 4>;  // the fourth is a level
using Reals = std::vector<float>;
using testing::ElementsAre;

constexpr CUresult kInvalid = CUDA_ERROR_INVALID_VALUE;

// Each thread fetches at its own point. `INSTRUCTION` is replaced.
constexpr const char* kFetch = R"(
.version 8.0
.target sm_80
.address_size 64
.visible .global .texref image;
.visible .global .surfref canvas;
.visible .entry fetch(.param .u64 handle, .param .u64 points) {
  .reg .b32 t, x, y, z, w;
  .reg .v4 .b32 v;
  .reg .b64 object, own;
  ld.param.u64 object, [handle];
  ld.param.u64 own, [points];
  mov.u32 t, %tid.x;
  mad.wide.u32 own, t, 16, own;
  ld.global.v4.b32 {x, y, z, w}, [own];
  INSTRUCTION;
  st.global.b32 [own], v.x;
}
)";

Reals counting(size_t count, float first = 0) {
  Reals values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

struct Arrays : InContext {
  static CUDA_ARRAY3D_DESCRIPTOR shape(size_t width, size_t height, size_t depth,
                                       unsigned flags = 0) {
    return {width, height, depth, CU_AD_FORMAT_FLOAT, 1, flags};
  }

  static CUDA_MEMCPY3D upload_of(CUarray array, const Reals& texels) {
    CUDA_ARRAY3D_DESCRIPTOR own = shape(0, 0, 0);
    EXPECT_OK(cuArray3DGetDescriptor(&own, array));
    const size_t height = std::max<size_t>(own.Height, 1);
    return {.srcMemoryType = CU_MEMORYTYPE_HOST,
            .srcHost = texels.data(),
            .srcPitch = own.Width * 4,
            .srcHeight = height,
            .dstMemoryType = CU_MEMORYTYPE_ARRAY,
            .dstArray = array,
            .WidthInBytes = own.Width * 4,
            .Height = height,
            .Depth = std::max<size_t>(own.Depth, 1)};
  }

  static void fill(CUarray array, const Reals& texels) {
    const CUDA_MEMCPY3D copy = upload_of(array, texels);
    EXPECT_OK(cuMemcpy3D(&copy));
  }

  static CUarray array_of(const CUDA_ARRAY3D_DESCRIPTOR& shape, const Reals& texels) {
    CUarray array = nullptr;
    EXPECT_OK(cuArray3DCreate(&array, &shape));
    fill(array, texels);
    return array;
  }

  // Level n counts from 100 * n.
  static CUmipmappedArray mipmap_of(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
    CUmipmappedArray mipmap = nullptr;
    EXPECT_OK(cuMipmappedArrayCreate(&mipmap, &shape, 99));
    CUarray level = nullptr;
    for (unsigned n = 0; cuMipmappedArrayGetLevel(&level, mipmap, n) == CUDA_SUCCESS; ++n) {
      fill(level, counting(100, 100.0F * n));
    }
    return mipmap;
  }

  static CUDA_RESOURCE_DESC resource_of(CUarray array) {
    return {.resType = CU_RESOURCE_TYPE_ARRAY, .res = {.array = {array}}};
  }

  static CUtexObject texture_of(const CUDA_RESOURCE_DESC& resource,
                                const CUDA_TEXTURE_DESC& sampling = {},
                                const CUDA_RESOURCE_VIEW_DESC* view = nullptr) {
    CUtexObject texture = 0;
    EXPECT_OK(cuTexObjectCreate(&texture, &resource, &sampling, view));
    return texture;
  }

  void load(const std::string& instruction) {
    std::string text = kFetch;
    text.replace(text.find("INSTRUCTION"), 11, instruction);
    ASSERT_OK(cuModuleLoadData(&module, text.c_str()));
  }

  CUdeviceptr start_fetch(CUtexObject object, const std::vector<Point>& points) {
    const auto* words = reinterpret_cast<const std::uint32_t*>(points.data());
    const CUdeviceptr buffer = upload({words, words + 4 * points.size()});
    EXPECT_OK(launch(kernel("fetch"), {1, static_cast<unsigned>(points.size())}, object, buffer));
    return buffer;
  }

  Reals fetch(CUtexObject object, const std::vector<Point>& points) {
    const Words words = download(start_fetch(object, points), 4 * points.size());
    Reals results;
    for (size_t i = 0; i < words.size(); i += 4) results.push_back(std::bit_cast<float>(words[i]));
    return results;
  }
};

// The programming guide's formulas, in double precision and one texel at a time.
struct Reference {
  std::array<int, 3> size;
  CUDA_TEXTURE_DESC sampling;
  const Reals& texels;

  double at(std::array<int, 3> index) const {
    for (unsigned axis = 0; axis < 3; ++axis) {
      int& i = index[axis];
      const int n = size[axis];
      const CUaddress_mode mode = sampling.addressMode[axis];
      if (mode == CU_TR_ADDRESS_MODE_BORDER && (i < 0 || i >= n)) return sampling.borderColor[0];
      if (mode == CU_TR_ADDRESS_MODE_WRAP) i = (i % n + n) % n;
      if (mode == CU_TR_ADDRESS_MODE_MIRROR) {
        i = (i % (2 * n) + 2 * n) % (2 * n);
        i = std::min(i, 2 * n - 1 - i);
      }
      i = std::clamp(i, 0, n - 1);
    }
    return texels[(index[2] * size[1] + index[1]) * size[0] + index[0]];
  }

  double sample(const Point& point) const {
    const bool is_linear = sampling.filterMode == CU_TR_FILTER_MODE_LINEAR;
    double sum = 0;
    for (unsigned corner = 0; corner < (is_linear ? 8 : 1); ++corner) {
      std::array<int, 3> index{};
      double weight = 1;
      for (unsigned axis = 0; axis < 3; ++axis) {
        const double x = double{point[axis]} * size[axis] - (is_linear ? 0.5 : 0);
        const double alpha = is_linear ? std::round((x - std::floor(x)) * 256) / 256 : 0;
        const unsigned second = corner >> axis & 1;
        index[axis] = static_cast<int>(std::floor(x)) + second;
        weight *= second != 0 ? alpha : 1 - alpha;
      }
      sum += weight * at(index);
    }
    return sum;
  }
};

TEST_F(Arrays, SamplingAgreesWithTheGuidesFormulas) {
  load("tex.3d.v4.f32.f32 v, [object, {x, y, z, w}]");
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  const auto below = [&](unsigned limit) { return static_cast<int>(random() % limit); };
  for (int round = 0; round < 64; ++round) {
    const std::array size = {1 + below(7), 1 + below(7), 1 + below(7)};
    Reals texels(size[0] * size[1] * size[2]);
    for (float& texel : texels) texel = static_cast<float>(below(100));
    CUDA_TEXTURE_DESC sampling{.filterMode = CUfilter_mode(round % 2),
                               .flags = CU_TRSF_NORMALIZED_COORDINATES,
                               .borderColor = {-50}};
    for (CUaddress_mode& mode : sampling.addressMode) mode = CUaddress_mode(below(4));
    // A third of a weight's step away from any tie, and from any texel's edge.
    std::vector<Point> points(50);
    for (Point& point : points) {
      for (unsigned axis = 0; axis < 3; ++axis) {
        point[axis] = (below(256 * 32) - 256 * 14 + 1 / 3.0F) / 256 / size[axis];
      }
    }

    CUarray array = array_of(shape(size[0], size[1], size[2]), texels);
    const Reals results = fetch(texture_of(resource_of(array), sampling), points);
    for (size_t i = 0; i < points.size(); ++i) {
      ASSERT_NEAR(results[i], (Reference{size, sampling, texels}.sample(points[i])), 1e-4)
          << "round " << round << ", point " << i;
    }
  }
}

TEST_F(Arrays, ShapesAndFormatsAreChecked) {
  const auto create = [](const CUDA_ARRAY3D_DESCRIPTOR& wanted) {
    CUarray array = nullptr;
    return cuArray3DCreate(&array, &wanted);
  };
  constexpr unsigned kLayered = CUDA_ARRAY3D_LAYERED;
  constexpr unsigned kCube = CUDA_ARRAY3D_CUBEMAP;
  const size_t widest = device_attribute(CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH);
  for (const auto& good : {shape(widest, 0, 0), shape(4, 0, 3, kLayered), shape(4, 4, 6, kCube),
                           shape(4, 4, 12, kCube | kLayered), shape(1, 1, 32768)}) {
    EXPECT_OK(create(good));
  }
  for (const auto& bad :
       {shape(0, 0, 0), shape(widest + 1, 0, 0), shape(4, 0, 3), shape(4, 4, 0, kLayered),
        shape(4, 2, 6, kCube), shape(4, 4, 12, kCube), shape(4, 4, 8, kCube | kLayered),
        shape(4, 4, 4, CUDA_ARRAY3D_TEXTURE_GATHER), shape(4, 4, 0, 1 << 20),
        shape(widest, 0, 0, CUDA_ARRAY3D_SURFACE_LDST)}) {
    EXPECT_EQ(create(bad), kInvalid) << bad.Width << " " << bad.Height << " " << bad.Depth;
  }
  EXPECT_EQ(create({4, 4, 0, CU_AD_FORMAT_FLOAT, 3}), kInvalid);
  EXPECT_EQ(create({4, 4, 0, CUarray_format(7), 1}), kInvalid);
  EXPECT_EQ(create(shape(16384, 16384, 16384)), CUDA_ERROR_OUT_OF_MEMORY);

  const std::string said = standard_error_of([&] {
    EXPECT_EQ(create({4, 4, 0, CU_AD_FORMAT_NV12, 3}), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(create(shape(4, 4, 0, CUDA_ARRAY3D_SPARSE)), CUDA_ERROR_NOT_SUPPORTED);
  });
  EXPECT_THAT(said, HasSubstr("video array format 0xb0 is not supported"));
  EXPECT_THAT(said, HasSubstr("sparse CUDA array is not supported"));
}

TEST_F(Arrays, CopiesStayInsideTheirArrays) {
  CUarray volume = array_of(shape(4, 3, 2), counting(24));
  CUarray row = array_of(shape(4, 0, 0), Reals(4));
  CUDA_MEMCPY3D copy{.srcXInBytes = 8,
                     .srcY = 2,
                     .srcZ = 1,
                     .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                     .srcArray = volume,
                     .dstXInBytes = 4,
                     .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                     .dstArray = row,
                     .WidthInBytes = 8,
                     .Height = 1,
                     .Depth = 1};
  EXPECT_OK(cuMemcpy3DAsync(&copy, nullptr));
  EXPECT_OK(cuMemcpyAtoA(row, 0, row, 8, 4));
  EXPECT_OK(cuMemcpyDtoA(row, 12, upload({std::bit_cast<std::uint32_t>(7.0F)}), 4));
  Reals values(4);
  EXPECT_OK(cuMemcpyAtoH(values.data(), row, 0, 16));
  EXPECT_THAT(values, ElementsAre(23, 22, 23, 7));

  EXPECT_EQ(cuMemcpyHtoA(row, 4, values.data(), 16), kInvalid);
  for (size_t* field : {&copy.srcXInBytes, &copy.srcY, &copy.srcZ, &copy.dstXInBytes, &copy.dstY}) {
    ++*field;
    EXPECT_EQ(cuMemcpy3D(&copy), kInvalid);
    --*field;
  }
  EXPECT_OK(cuArrayDestroy(row));
  EXPECT_EQ(cuMemcpy3D(&copy), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Arrays, LevelsHalveButLayersDoNot) {
  CUmipmappedArray mipmap = mipmap_of(shape(9, 2, 3, CUDA_ARRAY3D_LAYERED));
  CUarray level = nullptr;
  EXPECT_EQ(cuMipmappedArrayGetLevel(&level, mipmap, 4), kInvalid);
  ASSERT_OK(cuMipmappedArrayGetLevel(&level, mipmap, 2));
  CUDA_ARRAY3D_DESCRIPTOR own = shape(0, 0, 0);
  EXPECT_OK(cuArray3DGetDescriptor(&own, level));
  EXPECT_THAT((std::array{own.Width, own.Height, own.Depth}), ElementsAre(2, 1, 3));
  EXPECT_EQ(cuArrayDestroy(level), kInvalid);
  EXPECT_OK(cuMipmappedArrayDestroy(mipmap));
  EXPECT_EQ(cuArray3DGetDescriptor(&own, level), CUDA_ERROR_INVALID_HANDLE);
}

TEST_F(Arrays, AViewRenumbersLevelsAndLayers) {
  load("tex.level.a2d.v4.f32.f32 v, [object, {0, x, y, z}], w");
  const CUDA_RESOURCE_DESC resource{
      .resType = CU_RESOURCE_TYPE_MIPMAPPED_ARRAY,
      .res = {.mipmap = {mipmap_of(shape(8, 4, 3, CUDA_ARRAY3D_LAYERED))}}};
  CUDA_TEXTURE_DESC sampling{.flags = CU_TRSF_NORMALIZED_COORDINATES, .maxMipmapLevelClamp = 9};
  CUDA_RESOURCE_VIEW_DESC view{CU_RES_VIEW_FORMAT_NONE, 8, 4, 3, 1, 2, 2, 2};
  // Layer 2 starts at texel 16 of level 1, and at texel 4 of level 2.
  EXPECT_THAT(
      fetch(texture_of(resource, sampling, &view), {{0, 0, 0, 0}, {0.5, 0, 0, 1}, {0, 0, 0, 5}}),
      ElementsAre(116, 205, 204));

  CUtexObject texture = 0;
  view.format = CU_RES_VIEW_FORMAT_UINT_2X8;
  EXPECT_EQ(cuTexObjectCreate(&texture, &resource, &sampling, &view), kInvalid);
  view.format = CU_RES_VIEW_FORMAT_UINT_4X8;
  EXPECT_OK(cuTexObjectCreate(&texture, &resource, &sampling, &view));
  view.lastLayer = 3;
  EXPECT_EQ(cuTexObjectCreate(&texture, &resource, &sampling, &view), kInvalid);
  sampling.flags = 0;
  EXPECT_EQ(cuTexObjectCreate(&texture, &resource, &sampling, nullptr), kInvalid);
}

TEST_F(Arrays, PitchedMemoryIsSampledAndMustBeAligned) {
  load("tex.2d.v4.f32.f32 v, [object, {x, y}]");
  Words words(16);
  words[8] = 0xff00;
  CUDA_RESOURCE_DESC resource{
      .resType = CU_RESOURCE_TYPE_PITCH2D,
      .res = {.pitch2D = {upload(words), CU_AD_FORMAT_UNSIGNED_INT8, 1, 2, 2, 32}}};
  const CUDA_TEXTURE_DESC sampling{.filterMode = CU_TR_FILTER_MODE_LINEAR};
  EXPECT_THAT(fetch(texture_of(resource, sampling), {{9, 9}, {1, 1}}), ElementsAre(1, 0.25));

  CUtexObject texture = 0;
  resource.res.pitch2D.pitchInBytes = 16;
  EXPECT_EQ(cuTexObjectCreate(&texture, &resource, &sampling, nullptr), kInvalid);
  resource.res.pitch2D.pitchInBytes = 32;
  resource.res.pitch2D.devPtr += 4;
  EXPECT_EQ(cuTexObjectCreate(&texture, &resource, &sampling, nullptr), kInvalid);
}

TEST_F(Arrays, ADestroyedObjectServesEarlierLaunchesAndFaultsLaterOnes) {
  load("tex.1d.v4.f32.f32 v, [object, {x}]");
  const CUDA_RESOURCE_DESC resource = resource_of(array_of(shape(4, 0, 0), counting(4)));
  const CUtexObject texture = texture_of(resource);
  const CUdeviceptr result = start_fetch(texture, {{2}});
  EXPECT_EQ(cuSurfObjectDestroy(texture), kInvalid);
  EXPECT_OK(cuTexObjectDestroy(texture));
  EXPECT_THAT(download(result, 1), ElementsAre(std::bit_cast<std::uint32_t>(2.0F)));

  EXPECT_NE(texture_of(resource), texture);
  EXPECT_EQ(cuTexObjectDestroy(texture), kInvalid);
  const std::string said = standard_error_of([&] {
    start_fetch(texture, {{2}});
    EXPECT_EQ(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
  });
  EXPECT_THAT(said, HasSubstr("no living texture in kernel 'fetch'"));
}

TEST_F(Arrays, ReferencesTakeTheirSettingsInAnyOrder) {
  load("sust.b.1d.b32.trap [canvas, {0}], 0; tex.level.1d.v4.f32.f32 v, [image, {x}], w");
  CUtexref image = nullptr;
  CUsurfref canvas = nullptr;
  EXPECT_EQ(cuModuleGetTexRef(&image, module, "canvas"), CUDA_ERROR_NOT_FOUND);
  ASSERT_OK(cuModuleGetTexRef(&image, module, "image"));
  ASSERT_OK(cuModuleGetSurfRef(&canvas, module, "canvas"));
  CUarray plain = array_of(shape(4, 0, 0), counting(4, 10));
  CUarray painted = array_of(shape(1, 0, 0, CUDA_ARRAY3D_SURFACE_LDST), {5});
  EXPECT_EQ(cuSurfRefSetArray(canvas, plain, 0), kInvalid);
  EXPECT_OK(cuSurfRefSetArray(canvas, painted, 0));

  float colour[4] = {99};
  EXPECT_OK(cuTexRefSetAddressMode(image, 0, CU_TR_ADDRESS_MODE_BORDER));
  EXPECT_OK(cuTexRefSetArray(image, plain, CU_TRSA_OVERRIDE_FORMAT));
  EXPECT_OK(cuTexRefSetBorderColor(image, colour));
  EXPECT_OK(cuTexRefSetFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
  EXPECT_THAT(fetch(0, {{1}, {-5}}), ElementsAre(10.5, 99));
  float texel = 5;
  EXPECT_OK(cuMemcpyAtoH(&texel, painted, 0, 4));
  EXPECT_EQ(texel, 0);

  EXPECT_OK(cuTexRefSetMipmapLevelClamp(image, 0.5, 1));
  EXPECT_OK(cuTexRefSetMipmappedArray(image, mipmap_of(shape(4, 0, 0)), CU_TRSA_OVERRIDE_FORMAT));
  EXPECT_OK(cuTexRefSetFilterMode(image, CU_TR_FILTER_MODE_POINT));
  EXPECT_OK(cuTexRefSetMipmapFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
  EXPECT_THAT(fetch(0, {{0, 0, 0, 0}, {0, 0, 0, 2}}), ElementsAre(50, 100));
  CUarray bound = nullptr;
  EXPECT_EQ(cuTexRefGetArray(&bound, image), kInvalid);
  EXPECT_EQ(cuTexRefDestroy(image), kInvalid);
}

}  // namespace
}  // namespace softwarp
