// Runs a CUDA kernel with one thread for each value.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#include "steps.h"

static void check(cudaError_t status, const char *action) {
  if (status != cudaSuccess) {
    fprintf(stderr, "cannot %s: %s\n", action, cudaGetErrorString(status));
    exit(1);
  }
}

static void launch(void (*kernel)(int *), int *values) {
  const int threads = 256;
  const size_t size = COUNT * sizeof *values;
  int *copy;
  check(cudaMalloc(&copy, size), "allocate memory on a GPU");
  check(cudaMemcpy(copy, values, size, cudaMemcpyHostToDevice), "copy to the GPU");
  kernel<<<COUNT / threads, threads>>>(copy);
  check(cudaGetLastError(), "launch a kernel");
  check(cudaDeviceSynchronize(), "finish a kernel");
  check(cudaMemcpy(values, copy, size, cudaMemcpyDeviceToHost), "copy from the GPU");
  check(cudaFree(copy), "free memory on the GPU");
}
