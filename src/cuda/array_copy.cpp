#include "cuda/array_copy.h"

#include <algorithm>
#include <tuple>

#include "cuda/arrays.h"
#include "cuda/driver.h"

namespace softwarp::cuda {

void ArrayCopy::rows(const Stream& stream, Timing timing, size_t width, size_t height) const {
  const CUmemorytype type = linear.may_be_pageable ? CU_MEMORYTYPE_UNIFIED : CU_MEMORYTYPE_DEVICE;
  CUDA_MEMCPY3D box{.WidthInBytes = width, .Height = height, .Depth = 1};
  if (way == Way::IntoArray) {
    std::tie(box.srcMemoryType, box.srcDevice, box.srcPitch) =
        std::tuple(type, linear.address, linear.pitch);
    std::tie(box.dstMemoryType, box.dstArray, box.dstXInBytes, box.dstY) =
        std::tuple(CU_MEMORYTYPE_ARRAY, array, x, y);
  } else {
    std::tie(box.dstMemoryType, box.dstDevice, box.dstPitch) =
        std::tuple(type, linear.address, linear.pitch);
    std::tie(box.srcMemoryType, box.srcArray, box.srcXInBytes, box.srcY) =
        std::tuple(CU_MEMORYTYPE_ARRAY, array, x, y);
  }
  copy_box(stream, timing, box);
}

void ArrayCopy::run(const Stream& stream, Timing timing, size_t bytes) const {
  const auto texels = find<Array>(array);
  const size_t row = size_t{texels->image.width} * texels->format.bytes();
  const size_t start = texels->bytes_at(x, y, bytes).address - texels->image.addresses[0];
  for (size_t done = 0; done < bytes;) {
    const ArrayCopy part{way,
                         array,
                         (start + done) % row,
                         (start + done) / row,
                         {linear.address + done, row, 0, linear.may_be_pageable}};
    const size_t width = std::min(bytes - done, row - part.x);
    const size_t height = width == row ? (bytes - done) / row : 1;
    part.rows(stream, timing, width, height);
    done += width * height;
  }
}

}  // namespace softwarp::cuda
