// The little of HIP's headers that the test programs need, so that they build with -nogpuinc.
#pragma once

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __constant__ __attribute__((constant))
#define __managed__ __attribute__((managed))

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
};

template <class T, int dimensions, int normalized>
struct __attribute__((device_builtin_texture_type)) texture { void *handle; };
template <class T, int dimensions>
struct __attribute__((device_builtin_surface_type)) surface { void *handle; };

typedef struct ihipStream_t *hipStream_t;
extern "C" {
int __hipPushCallConfiguration(dim3 grid, dim3 block, unsigned long shared = 0, hipStream_t = 0);
int hipLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, unsigned long shared, hipStream_t);
int printf(const char *, ...);
}
