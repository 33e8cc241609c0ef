// What kernels.cu has, for a program that nvcc does not compile.
#pragma once

// Launches a kernel that stores first, first + 1, and so on.
void count_from(int first, int* out, int count);
