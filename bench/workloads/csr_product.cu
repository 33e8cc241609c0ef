// y = A x, with A in compressed sparse rows and one thread for each row.
extern "C" __global__ void csr_product(const unsigned* row_starts, const unsigned* columns,
                                       const float* values, const float* x, float* y,
                                       unsigned rows) {
  const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (unsigned i = row_starts[row]; i < row_starts[row + 1]; ++i) sum += values[i] * x[columns[i]];
  y[row] = sum;
}
