// Draws the Mandelbrot set with a CUDA kernel, then checks and times it against plain C++.
// This is an ordinary CUDA program, which knows nothing of softwarp:
//
//   nvcc -O2 mandelbrot.cu && softwarp run ./a.out
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

constexpr int kWidth = 1560, kHeight = 1200;  // in pixels
constexpr float kLeft = -2.2f, kTop = 1.2f;   // the first pixel's place in the complex plane
constexpr float kStep = 0.002f;               // from one pixel to the next
constexpr int kMaxIterations = 256;
constexpr int kCellWidth = 20, kCellHeight = 40;  // the pixels that one character stands for

// Never fused with an addition, so that the device's results are the host's to the bit.
__host__ __device__ inline float times(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

// How many steps of z = z * z + c it takes to leave the circle of radius 2.
__host__ __device__ inline int escape_time(int row, int column) {
  const float cx = kLeft + times(column, kStep);
  const float cy = kTop - times(row, kStep);
  float x = 0, y = 0;
  int count = 0;
  for (; count < kMaxIterations && times(x, x) + times(y, y) <= 4; ++count) {
    const float next_x = times(x, x) - times(y, y) + cx;
    y = times(2 * x, y) + cy;
    x = next_x;
  }
  return count;
}

__global__ void mandelbrot(int* image) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (column < kWidth && row < kHeight) image[row * kWidth + column] = escape_time(row, column);
}

namespace {

using Image = std::vector<int>;

void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "mandelbrot: %s\n", cudaGetErrorString(error));
  std::exit(EXIT_FAILURE);
}

template <class Work>
double milliseconds(Work work) {
  using Clock = std::chrono::steady_clock;
  const auto start = Clock::now();
  work();
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

void render_on_host(Image& image) {
  for (int row = 0; row < kHeight; ++row) {
    for (int column = 0; column < kWidth; ++column) {
      image[row * kWidth + column] = escape_time(row, column);
    }
  }
}

void render_on_device(int* image) {
  const dim3 block(32, 8);
  const dim3 grid((kWidth + block.x - 1) / block.x, (kHeight + block.y - 1) / block.y);
  mandelbrot<<<grid, block>>>(image);
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
}

char shade(const Image& image, int top, int left) {
  constexpr std::string_view kShades = "   .:-=+*#%@";
  double sum = 0;
  for (int row = top; row < top + kCellHeight; ++row) {
    for (int column = left; column < left + kCellWidth; ++column) {
      sum += image[row * kWidth + column];
    }
  }
  const double depth = std::log(sum / (kCellWidth * kCellHeight)) / std::log(kMaxIterations);
  return kShades[std::lround(depth * (kShades.size() - 1))];
}

void draw(const Image& image) {
  for (int top = 0; top < kHeight; top += kCellHeight) {
    for (int left = 0; left < kWidth; left += kCellWidth) std::putchar(shade(image, top, left));
    std::putchar('\n');
  }
}

}  // namespace

int main() {
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0));

  Image image(kWidth * kHeight);
  const size_t bytes = image.size() * sizeof(int);
  int* device_image = nullptr;
  check(cudaMalloc(&device_image, bytes));
  const double first = milliseconds([&] { render_on_device(device_image); });
  const double second = milliseconds([&] { render_on_device(device_image); });
  check(cudaMemcpy(image.data(), device_image, bytes, cudaMemcpyDeviceToHost));
  check(cudaFree(device_image));

  Image expected(image.size());
  const double host = milliseconds([&] { render_on_host(expected); });
  if (image != expected) {
    const auto pixel = std::mismatch(image.begin(), image.end(), expected.begin());
    std::fprintf(stderr, "mandelbrot: pixel %td is %d on the device, but %d on the host\n",
                 pixel.first - image.begin(), *pixel.first, *pixel.second);
    return EXIT_FAILURE;
  }

  draw(image);
  std::printf("\nAll %d x %d pixels from device \"%s\" match the host's.\n\n", kWidth, kHeight,
              device.name);
  std::printf("plain C++, one thread   %7.1f ms\n", host);
  std::printf("kernel, first launch    %7.1f ms  (with any compilation)\n", first);
  std::printf("kernel, second launch   %7.1f ms  %.1f times the speed of plain C++\n\n", second,
              host / second);
  return EXIT_SUCCESS;
}
