// One of everything that HIP registers.
#include "bare_hip.h"

__device__ int counter = 1;
__constant__ float weights[5];
__managed__ long total = 42;
alignas(64) __managed__ char wide[100] = {7};
texture<float, 2, 1> picture;
surface<void, 3> canvas;

__device__ int twice(int x) { return 2 * x; }
static __global__ void local() { counter = wide[0]; }

void use_variables() {
  local<<<1, 1>>>();
  printf("total %ld wide %d\n", total, wide[0]);
}
