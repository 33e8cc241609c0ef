// What the kernel and the host agree on.
#pragma once

struct View {
  int width, height;  // in pixels
  float left, top;    // the first pixel's place in the complex plane
  float step;         // from one pixel to the next
  int max_iterations;
};
