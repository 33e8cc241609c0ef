// With separate compilation, this and report.cu use each other.
extern __device__ int offset;

__device__ int term(int thread) { return offset + thread * thread; }

// Brings libcudadevrt into the link. It is never launched.
__global__ void count_devices(int* count) { cudaGetDeviceCount(count); }
