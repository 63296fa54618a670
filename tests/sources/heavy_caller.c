// For OpenMP, HIP and CUDA.
#if __HIP__ || __CUDA__
#if __HIP__
#include "bare_hip.h"
#endif
__device__ double heavy(double *values, int index);
__global__ void call(double *values, int index) { *values = heavy(values, index); }
int main() {}
#else
double heavy(double *values, int index);
#pragma omp declare target(heavy)

int main(int count, char **arguments) {
  double values[64] = {0};
#pragma omp target map(values)
  values[0] = heavy(values, count);
  return values[0];
}
#endif
