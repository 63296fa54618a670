// With squares.c, a program that has target regions in two files.
#include <omp.h>
#include <stdio.h>

int sum_of_squares(int n);

int main(void) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  printf("%s %d\n", on_host ? "host" : "device", sum_of_squares(10));
}
