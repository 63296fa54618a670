#include <hip/hip_runtime.h>

#include <vector>
#include <cstdio>

__global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * sinf(x[i]) + y[i];
}

int main() {
  float *x, *y;
  hipError_t e = hipMalloc(&x, 400);
  (void)hipMalloc(&y, 400);
  saxpy<<<1, 100>>>(100, 2, x, y);
  printf("%s\n", hipGetErrorString(e));
}
