// What the files of the SYCL test program share. Each check prints a line that ends in its verdict.
#pragma once

#include <sycl/detail/core.hpp>
#include <sycl/usm.hpp>

#include <cstdio>

SYCL_EXTERNAL int triple(int x);

void check_features(sycl::queue &queue);

inline void check(const char *name, bool is_right) {
  std::printf("%s: %s\n", name, is_right ? "PASS" : "FAIL");
}
