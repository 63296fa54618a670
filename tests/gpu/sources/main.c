// Checks what the steps compute, and says where they ran.
#include <stdio.h>

#include "steps.h"

int main(void) {
  static int values[COUNT];
  identify(values);
  int capability = values[0];

  for (int i = 0; i < COUNT; i++)
    values[i] = i;
  square(values);
  shift(values);
  for (int i = 0; i < COUNT; i++) {
    if (values[i] != i * i + AMOUNT) {
      printf("value %d is %d, not %d\n", i, values[i], i * i + AMOUNT);
      return 1;
    }
  }

  if (capability)
    printf("passed on sm_%d\n", capability);
  else
    printf("passed on a CPU\n");
  return 0;
}
