// Adds two vectors in a SYCL kernel. It checks its result and says where it ran.
#include <sycl/sycl.hpp>

#include <cstdio>

int main() {
  constexpr int n = 1024;
  sycl::queue queue;
  int *a = sycl::malloc_shared<int>(n, queue);
  int *b = sycl::malloc_shared<int>(n, queue);
  for (int i = 0; i < n; i++) {
    a[i] = i;
    b[i] = 2 * i + 1;
  }

  queue.parallel_for(sycl::range<1>(n), [=](sycl::id<1> i) { a[i] += b[i]; }).wait();

  int right = 0;
  for (int i = 0; i < n; i++)
    right += a[i] == 3 * i + 1;
  sycl::free(a, queue);
  sycl::free(b, queue);

  auto device = queue.get_device().get_info<sycl::info::device::name>();
  std::printf("%d of %d sums right, on %s: %s\n", right, n, device.c_str(),
              right == n ? "PASS" : "FAIL");
  return right != n;
}
