__device__ float factor = 3;

__global__ void scale(float *values, int n) {
  if (threadIdx.x < n)
    values[threadIdx.x] = sinf(values[threadIdx.x]) * factor / n;
}

int launch(float *values) {
  scale<<<1, 32>>>(values, 32);
  return cudaGetLastError();
}
