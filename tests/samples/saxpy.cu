// Scales and adds two vectors. It checks its result, or says why no kernel could run.
#include <cstdio>

constexpr int n = 100;

__global__ void saxpy(float a, const float *x, float *y) {
  y[threadIdx.x] += a * x[threadIdx.x];
}

int main() {
  float *x, *y;
  cudaError_t status = cudaMallocManaged(&x, 2 * n * sizeof(float));
  if (status == cudaSuccess) {
    y = x + n;
    for (int i = 0; i < n; i++)
      x[i] = y[i] = i;
    saxpy<<<1, n>>>(2, x, y);
    status = cudaGetLastError();
  }
  if (status == cudaSuccess)
    status = cudaDeviceSynchronize();
  if (status != cudaSuccess) {
    printf("%s\n", cudaGetErrorName(status));
    return 1;
  }
  bool is_right = y[n - 1] == 3 * (n - 1);
  puts(is_right ? "PASS" : "FAIL");
  return !is_right;
}
