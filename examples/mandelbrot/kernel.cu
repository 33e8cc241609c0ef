#include "view.h"

// For each pixel, how many steps of z = z * z + c it takes to leave the circle of radius 2.
extern "C" __global__ void mandelbrot(View view, int* iterations) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column >= view.width || row >= view.height) return;

  const float cx = view.left + column * view.step;
  const float cy = view.top - row * view.step;
  float x = 0, y = 0;
  int count = 0;
  while (count < view.max_iterations && x * x + y * y <= 4) {
    const float next_x = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next_x;
    ++count;
  }
  iterations[row * view.width + column] = count;
}
