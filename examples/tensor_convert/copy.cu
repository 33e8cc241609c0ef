// A strided copy whose reads and writes are both coalesced. A block reads a tile along the axis
// that is densest in the source, and writes it along the one that is densest in the target.
// Elements move as integers, so every bit survives.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "../common/device_memory.h"
#include "copy.h"

namespace {

constexpr int kLogTileSize = 10, kTileSize = 1 << kLogTileSize;
constexpr int kThreads = 128;
constexpr int kBanks = 32;
constexpr int64_t kMaxGridYZ = 65535;

struct Axis {
  int64_t extent = 1, source_stride = 0, target_stride = 0;
};

struct Plan {
  // The plane that is cut into tiles. The source is densest from column to column.
  Axis column, row;
  Axis y, z;        // the others, which the grid's y and z cover
  bool transposes;  // whether the target is densest from row to row
  int log_width;    // a tile has 2^log_width columns
  unsigned tiles_across, tiles_down;
};

struct Cell {
  int row, column;
};

__device__ Cell along_rows(int i, int log_width) {
  return {i >> log_width, i & ((1 << log_width) - 1)};
}

__device__ Cell along_columns(int i, int log_width) {
  const Cell mirrored = along_rows(i, kLogTileSize - log_width);
  return {mirrored.column, mirrored.row};
}

// A spare word for every 32 gives a warp 32 different banks in either walk, for any tile's shape.
__device__ int slot(Cell cell, int log_width) {
  const int row_start = cell.row << log_width;
  return row_start + row_start / kBanks + cell.column;
}

// `source` and `target` point at the tile's corner. Cells from `end` on are outside the tensor.
__device__ void copy_tile(const uint16_t* source, uint16_t* target, const Plan& plan, Cell end) {
  __shared__ uint32_t tile[kTileSize + kTileSize / kBanks];  // an element to a bank
  for (int i = threadIdx.x; i < kTileSize; i += kThreads) {
    const Cell cell = along_rows(i, plan.log_width);
    if (cell.row < end.row && cell.column < end.column) {
      tile[slot(cell, plan.log_width)] =
          source[cell.row * plan.row.source_stride + cell.column * plan.column.source_stride];
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kTileSize; i += kThreads) {
    const Cell cell =
        plan.transposes ? along_columns(i, plan.log_width) : along_rows(i, plan.log_width);
    if (cell.row < end.row && cell.column < end.column) {
      target[cell.row * plan.row.target_stride + cell.column * plan.column.target_stride] =
          tile[slot(cell, plan.log_width)];
    }
  }
  __syncthreads();  // before the block's next tile overwrites this one
}

__global__ void __launch_bounds__(kThreads)
    copy_tiles(const uint16_t* __restrict__ source, uint16_t* __restrict__ target, Plan plan) {
  const int64_t width = 1 << plan.log_width, height = kTileSize >> plan.log_width;
  const int64_t row = blockIdx.x / plan.tiles_across * height;
  const int64_t column = blockIdx.x % plan.tiles_across * width;
  const Cell end{static_cast<int>(min(height, plan.row.extent - row)),
                 static_cast<int>(min(width, plan.column.extent - column))};
  source += row * plan.row.source_stride + column * plan.column.source_stride;
  target += row * plan.row.target_stride + column * plan.column.target_stride;
  for (int64_t z = blockIdx.z; z < plan.z.extent; z += gridDim.z) {
    for (int64_t y = blockIdx.y; y < plan.y.extent; y += gridDim.y) {
      copy_tile(source + z * plan.z.source_stride + y * plan.y.source_stride,
                target + z * plan.z.target_stride + y * plan.y.target_stride, plan, end);
    }
  }
}

// Without axes of one element, and with neighbours joined where both sides step evenly through
// them, as they do through H and W in a plain conversion. Longer axes fill their tiles better.
std::vector<Axis> simplified_axes(const View& from, const View& to) {
  std::vector<Axis> axes;
  for (int i = 0; i < kAxes; ++i) {
    Axis axis{from.shape[i], from.strides[i], to.strides[i]};
    if (axis.extent == 1) continue;
    if (!axes.empty() && axes.back().source_stride == axis.extent * axis.source_stride &&
        axes.back().target_stride == axis.extent * axis.target_stride) {
      axis.extent *= axes.back().extent;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  return axes;
}

// Removes the axis with the smallest such stride. Once none is left, it gives axes of one element.
Axis take_densest(std::vector<Axis>& axes, int64_t Axis::* stride) {
  if (axes.empty()) return {};
  const auto densest = std::min_element(
      axes.begin(), axes.end(),
      [&](const Axis& a, const Axis& b) { return std::abs(a.*stride) < std::abs(b.*stride); });
  const Axis axis = *densest;
  axes.erase(densest);
  return axis;
}

// Square, unless an axis is short: 3 channels get tiles of 4 by 256, and few lanes are idle.
int choose_log_width(int64_t columns, int64_t rows) {
  int log_width = kLogTileSize / 2;
  while (log_width < kLogTileSize && rows <= kTileSize >> (log_width + 1)) ++log_width;
  while (log_width > 0 && columns <= 1 << (log_width - 1)) --log_width;
  return log_width;
}

Plan make_plan(std::vector<Axis> axes) {
  Plan plan{};
  plan.column = take_densest(axes, &Axis::source_stride);
  plan.row = take_densest(axes, &Axis::target_stride);
  plan.y = take_densest(axes, &Axis::target_stride);
  plan.z = take_densest(axes, &Axis::target_stride);
  plan.transposes = std::abs(plan.row.target_stride) < std::abs(plan.column.target_stride);
  plan.log_width = choose_log_width(plan.column.extent, plan.row.extent);
  plan.tiles_across = example::blocks_for(plan.column.extent, 1 << plan.log_width);
  plan.tiles_down = example::blocks_for(plan.row.extent, kTileSize >> plan.log_width);
  return plan;
}

}  // namespace

void copy_tensor(const uint16_t* source, const View& from, uint16_t* target, const View& to) {
  if (from.empty()) return;
  const Plan plan = make_plan(simplified_axes(from, to));
  const dim3 grid(plan.tiles_across * plan.tiles_down, std::min(plan.y.extent, kMaxGridYZ),
                  std::min(plan.z.extent, kMaxGridYZ));
  copy_tiles<<<grid, kThreads>>>(source + from.offset, target + to.offset, plan);
  example::check(cudaGetLastError());
}
