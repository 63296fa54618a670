#include "launch.h"

__global__ void shift_kernel(int *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] += 1234567;
}

void shift(int *values) { launch(shift_kernel, values); }
