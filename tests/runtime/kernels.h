// What kernels.cu has, for tests that nvcc does not compile.
#pragma once

#include <cuda_runtime_api.h>

namespace softwarp::kernels {

extern const void* const kStore;    // (int* out, int value): each thread stores value + its number
extern const void* const kBounded;  // (int* out): at most 64 threads, 128 bytes of shared memory
extern const void* const kWaitFor;  // (volatile int* flag): ends when that is not 0
extern const void* const kTable;    // __device__ int[4] = {1, 2, 3, 4}
extern const void* const kScale;    // __constant__ int = 10

int& managed_total();  // __managed__, 7 at first

// These launch with <<<...>>>.
void store(int* out, int value, dim3 grid, dim3 block, size_t shared_bytes = 0,
           cudaStream_t stream = nullptr);
void add_scaled_table_to_total();

// Stores 5 at `inner` with one thread, while evaluating the arguments for two threads at `outer`.
void store_nested(int* outer, int* inner);

extern const void* const kStep;  // __constant__ int
int add_multiples_of_step();     // 1 to 20 times it, each by a kernel of its own

}  // namespace softwarp::kernels
