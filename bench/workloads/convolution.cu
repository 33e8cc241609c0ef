// Filters a square image, whose edge pixels stand in for those beyond it.
extern "C" __global__ void convolution(const float* image, const float* weights, float* out,
                                       int size, int radius) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= size || y >= size) return;
  float sum = 0;
  for (int dy = -radius; dy <= radius; ++dy) {
    const float* row = image + min(max(y + dy, 0), size - 1) * size;
    for (int dx = -radius; dx <= radius; ++dx)
      sum += *weights++ * row[min(max(x + dx, 0), size - 1)];
  }
  out[y * size + x] = sum;
}
