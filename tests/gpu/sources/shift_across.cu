// In place of shift.cu: the kernel calls a function and reads a variable of amount.cu.
#include "launch.h"

extern __device__ int amount;
__device__ int sum(int left, int right);

__global__ void shift_kernel(int *values) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  values[i] = sum(values[i], amount);
}

void shift(int *values) { launch(shift_kernel, values); }
