// A dot product in an OpenMP target region. It checks its result and says where it ran.
#include <omp.h>
#include <stdio.h>

enum { N = 1000 };

int main(void) {
  int x[N], y[N];
  long expected = 0;
  for (int i = 0; i < N; i++) {
    x[i] = i;
    y[i] = N - i;
    expected += x[i] * y[i];
  }

  long dot = 0;
  int on_host = 1;
#pragma omp target map(to : x, y) map(tofrom : dot, on_host)
  {
    on_host = omp_is_initial_device();
#pragma omp parallel for reduction(+ : dot)
    for (int i = 0; i < N; i++)
      dot += x[i] * y[i];
  }

  printf("dot product %ld, on the %s: %s\n", dot, on_host ? "host" : "device",
         dot == expected ? "PASS" : "FAIL");
  return dot != expected;
}
