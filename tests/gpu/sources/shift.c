#include "steps.h"

void shift(int *values) {
#pragma omp target teams distribute parallel for map(tofrom : values[0 : COUNT])
  for (int i = 0; i < COUNT; i++)
    values[i] += 1234567;
}
