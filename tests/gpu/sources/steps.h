// The steps of a program. Each changes COUNT values on the device.
#pragma once

enum { COUNT = 1024 };

// The compute capability that this side of the source is compiled for, or 0 for a CPU.
#ifdef __CUDA_ARCH__
#define CAPABILITY (__CUDA_ARCH__ / 10)
#else
#define CAPABILITY 0
#endif

#ifdef __cplusplus
extern "C" {
#endif

// Sets each value to the device's CAPABILITY.
void identify(int *values);
void square(int *values);
// Adds an amount, which main.c is told on its command line.
void shift(int *values);

#ifdef __cplusplus
}
#endif
