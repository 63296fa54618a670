#include "steps.h"

void identify(int *values) {
#pragma omp target teams distribute parallel for map(tofrom : values[0 : COUNT])
  for (int i = 0; i < COUNT; i++)
    values[i] = CAPABILITY;
}

void square(int *values) {
#pragma omp target teams distribute parallel for map(tofrom : values[0 : COUNT])
  for (int i = 0; i < COUNT; i++)
    values[i] *= values[i];
}
