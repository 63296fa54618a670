// With callee.hip, a program whose kernel calls a function of another file.
#include "bare_hip.h"

__device__ int twice(int);

extern "C" __global__ void call(int *value) { *value = twice(*value); }

int main() { call<<<1, 1>>>(nullptr); }
