// Needs a stack and many registers, which each kernel that calls it must reserve.
#pragma omp begin declare target
#if __HIP__ || __CUDA__
__attribute__((device))
#endif
__attribute__((noinline)) double heavy(double *values, int index) {
  volatile double table[200];
  table[index % 200] = values[1] * values[index & 63];
  return table[index];
}
#pragma omp end declare target
