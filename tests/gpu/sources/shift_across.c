// In place of shift.c: the kernel calls a function and reads a variable of amount.c.
#include "steps.h"

#pragma omp declare target
extern int amount;
int sum(int left, int right);
#pragma omp end declare target

void shift(int *values) {
#pragma omp target teams distribute parallel for map(tofrom : values[0 : COUNT])
  for (int i = 0; i < COUNT; i++)
    values[i] = sum(values[i], amount);
}
