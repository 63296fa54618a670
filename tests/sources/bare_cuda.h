// The little of CUDA's headers that the test programs need, so that they build with -nocudainc.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

typedef struct CUstream_st *cudaStream_t;
extern "C" {
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, unsigned long shared = 0, cudaStream_t = 0);
int cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, unsigned long shared, cudaStream_t);
}
