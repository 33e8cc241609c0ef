constexpr int kBlock = 128;

// Softened gravity between all pairs. A body is x, y, z and mass; `count` is a multiple of kBlock.
extern "C" __global__ void nbody(const float4* bodies, float4* accelerations, int count,
                                 float softening) {
  __shared__ float4 others[kBlock];
  const int index = blockIdx.x * kBlock + threadIdx.x;
  const float4 self = bodies[index];
  float4 sum = {0, 0, 0, 0};
  for (int first = 0; first < count; first += kBlock) {
    others[threadIdx.x] = bodies[first + threadIdx.x];
    __syncthreads();
    for (const float4& other : others) {
      const float dx = other.x - self.x, dy = other.y - self.y, dz = other.z - self.z;
      const float squared = dx * dx + dy * dy + dz * dz + softening;
      const float pull = other.w / (squared * sqrtf(squared));
      sum.x += dx * pull;
      sum.y += dy * pull;
      sum.z += dz * pull;
    }
    __syncthreads();
  }
  accelerations[index] = sum;
}
