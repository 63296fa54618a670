// With sycl_features.cpp and sycl_triple.cpp, a program that checks its own results.
#include "sycl_checks.h"

#include <sycl/device_aspect_traits.hpp>
#include <sycl/specialization_id.hpp>

// Only the files' unique prefixes tell this from its namesake in sycl_features.cpp.
static constexpr sycl::specialization_id<int> untouched{9};

int main() {
  sycl::queue queue;

  int *shared = sycl::malloc_shared<int>(1, queue);
  queue.single_task<class External>([=] { *shared = triple(14); }).wait();
  check("external call", *shared == 42);

  queue.submit([&](sycl::handler &group) {
    group.single_task([=](sycl::kernel_handler kernel) {
      *shared = kernel.get_specialization_constant<untouched>();
    });
  }).wait();
  check("specialization constant with a namesake", *shared == 9);
  sycl::free(shared, queue);

  // The kernel ignores an argument, which the compiler removes and the runtime must not pass.
  int squares[8] = {}, ignored = 5, offset = 100;
  {
    sycl::buffer<int> buffer(squares, 8);
    queue.submit([&](sycl::handler &group) {
      sycl::accessor out(buffer, group, sycl::write_only);
      group.parallel_for(sycl::nd_range<1>(8, 4), [ignored, offset, out](sycl::nd_item<1> item) {
        (void)ignored;
        int i = item.get_global_id(0);
        out[i] = i * i + offset;
      });
    });
  }
  check("buffer in an unnamed kernel", squares[0] == 100 && squares[7] == 149);

  check_features(queue);
  check("any device has fp64", sycl::any_device_has_v<sycl::aspect::fp64>);
}
