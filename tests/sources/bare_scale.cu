// Like scale.cu, with a call into libdevice, but it compiles quickly with -nocudainc.
#include "bare_cuda.h"

extern "C" __device__ float __nv_sinf(float);

__device__ float factor = 3;

__global__ void scale(float *values, int n) {
  int i = __nvvm_read_ptx_sreg_tid_x();
  if (i < n)
    values[i] = __nv_sinf(values[i]) * factor / n;
}

int launch(float *values) {
  scale<<<1, 32>>>(values, 32);
  return 0;
}
