#include "launch.h"

__global__ void identify_kernel(int *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = CAPABILITY;
}

__global__ void square_kernel(int *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] *= values[i];
}

void identify(int *values) { launch(identify_kernel, values); }
void square(int *values) { launch(square_kernel, values); }
