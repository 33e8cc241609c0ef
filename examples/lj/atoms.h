// The atoms on the device: one array for each quantity, so that a warp's accesses coalesce.
#pragma once

#include "../common/device_memory.h"
#include "system.h"

namespace lj {

using example::DeviceArray;

constexpr unsigned kBlock = 128;
constexpr int kWarp = 32;
constexpr unsigned kWholeWarp = 0xffffffff;

// What kernels get. A vector's x components come first, then all y, then all z.
struct AtomsView {
  int count;
  double* positions;
  double* velocities;
  int* types;
  int* origins;  // where each atom is in System::atoms

  __device__ double& position(int axis, int atom) const { return positions[axis * count + atom]; }
  __device__ double& velocity(int axis, int atom) const { return velocities[axis * count + atom]; }
};

struct Atoms {
  explicit Atoms(size_t count)
      : positions(3 * count), velocities(3 * count), types(count), origins(count) {}

  int count() const { return static_cast<int>(types.size()); }
  unsigned blocks() const { return example::blocks_for(count(), kBlock); }
  AtomsView view() const {
    return {count(), positions.data(), velocities.data(), types.data(), origins.data()};
  }

  DeviceArray<double> positions;
  DeviceArray<double> velocities;
  DeviceArray<int> types;
  DeviceArray<int> origins;
};

#ifdef __CUDACC__
inline __device__ int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }
#endif

// Growing loses the contents, and leaves room to spare so that it is rare.
template <class T>
void ensure_size(DeviceArray<T>& array, size_t size) {
  if (array.size() >= size) return;
  array = {};
  array = DeviceArray<T>(size + size / 8);
}

template <class T>
T value_at(const T* on_device) {
  T value;
  example::check(cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

}  // namespace lj
