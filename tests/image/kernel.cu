// The source of every binary that the tests read. KERNEL tells the translation units apart.
extern "C" __global__ void KERNEL(int* values) { values[threadIdx.x] += 1; }

#ifdef WITH_MAIN
int main() { return 0; }
#endif
