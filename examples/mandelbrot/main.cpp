// Draws the Mandelbrot set with a CUDA kernel, then checks and times it against plain C++.
// This is an ordinary Driver API program, which knows nothing of softwarp.
#include <cuda.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "view.h"

namespace {

constexpr const char* kPtx =
#include "kernel.ptx.inc"
    ;

constexpr View kView{1560, 1200, -2.2f, 1.2f, 0.002f, 256};
constexpr int kBlockWidth = 32, kBlockHeight = 8;
constexpr int kCellWidth = 20, kCellHeight = 40;  // the pixels that one character stands for

using Image = std::vector<int>;

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* text = "unknown error";
  cuGetErrorString(result, &text);
  std::fprintf(stderr, "mandelbrot: %s\n", text);
  std::exit(EXIT_FAILURE);
}

template <class Work>
double milliseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
      .count();
}

void render_on_host(const View& view, Image& image) {
  for (int row = 0; row < view.height; ++row) {
    for (int column = 0; column < view.width; ++column) {
      const float cx = view.left + column * view.step;
      const float cy = view.top - row * view.step;
      float x = 0, y = 0;
      int count = 0;
      for (; count < view.max_iterations && x * x + y * y <= 4; ++count) {
        const float next_x = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next_x;
      }
      image[row * view.width + column] = count;
    }
  }
}

void render_on_device(CUfunction kernel, View view, CUdeviceptr image) {
  void* arguments[] = {&view, &image};
  check(cuLaunchKernel(kernel, (view.width + kBlockWidth - 1) / kBlockWidth,
                       (view.height + kBlockHeight - 1) / kBlockHeight, 1, kBlockWidth,
                       kBlockHeight, 1, 0, nullptr, arguments, nullptr));
  check(cuCtxSynchronize());
}

char shade(const View& view, const Image& image, int top, int left) {
  constexpr std::string_view kShades = "   .:-=+*#%@";
  double sum = 0;
  for (int row = top; row < top + kCellHeight; ++row) {
    for (int column = left; column < left + kCellWidth; ++column) {
      sum += image[row * view.width + column];
    }
  }
  const double depth = std::log(sum / (kCellWidth * kCellHeight)) / std::log(view.max_iterations);
  return kShades[std::lround(depth * (kShades.size() - 1))];
}

void draw(const View& view, const Image& image) {
  for (int top = 0; top < view.height; top += kCellHeight) {
    for (int left = 0; left < view.width; left += kCellWidth) {
      std::putchar(shade(view, image, top, left));
    }
    std::putchar('\n');
  }
}

}  // namespace

int main() {
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  char device_name[128];
  check(cuInit(0));
  check(cuDeviceGet(&device, 0));
  check(cuDeviceGetName(device_name, sizeof device_name, device));
  check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, kPtx));
  check(cuModuleGetFunction(&kernel, module, "mandelbrot"));

  Image image(kView.width * kView.height);
  const size_t bytes = image.size() * sizeof(int);
  CUdeviceptr device_image = 0;
  check(cuMemAlloc(&device_image, bytes));
  const double first = milliseconds([&] { render_on_device(kernel, kView, device_image); });
  const double second = milliseconds([&] { render_on_device(kernel, kView, device_image); });
  check(cuMemcpyDtoH(image.data(), device_image, bytes));
  check(cuMemFree(device_image));
  check(cuModuleUnload(module));
  check(cuDevicePrimaryCtxRelease(device));

  Image expected(image.size());
  const double host = milliseconds([&] { render_on_host(kView, expected); });
  if (image != expected) {
    const auto pixel = std::mismatch(image.begin(), image.end(), expected.begin());
    std::fprintf(stderr, "mandelbrot: pixel %td is %d on the device, but %d on the host\n",
                 pixel.first - image.begin(), *pixel.first, *pixel.second);
    return EXIT_FAILURE;
  }

  draw(kView, image);
  std::printf("\nAll %d x %d pixels from device \"%s\" match the host's.\n\n", kView.width,
              kView.height, device_name);
  std::printf("plain C++, one thread   %7.1f ms\n", host);
  std::printf("kernel, first launch    %7.1f ms  (with any compilation)\n", first);
  std::printf("kernel, second launch   %7.1f ms  %.1f times the speed of plain C++\n\n", second,
              host / second);
  std::fflush(stdout);
  return EXIT_SUCCESS;
}
