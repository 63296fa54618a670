#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>

#include <iostream>

int sort(int *in, int *out, size_t n) {
  size_t b = 0;
  void *t = nullptr;
  (void)rocprim::radix_sort_keys(t, b, in, out, n);
  (void)hipMalloc(&t, b);
  (void)rocprim::radix_sort_keys(t, b, in, out, n);
  (void)rocprim::inclusive_scan(t, b, in, out, n, rocprim::plus<int>());
  std::cout << "x";
  return 0;
}
