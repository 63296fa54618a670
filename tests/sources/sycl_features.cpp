// The features that give wrong results when an image lacks a property set or a device library.
#include "sycl_checks.h"

#include <sycl/ext/oneapi/device_global/device_global.hpp>
#include <sycl/kernel_bundle.hpp>
#include <sycl/reduction.hpp>
#include <sycl/specialization_id.hpp>

#include <cmath>
#include <complex>

struct Line {
  int slope, intercept;
};

constexpr sycl::specialization_id<Line> line{Line{2, 3}};
// Its name holds the file's unique prefix, on which the host and the device must agree.
static constexpr sycl::specialization_id<int> untouched{7};

static sycl::ext::oneapi::experimental::device_global<int> counter;

void check_features(sycl::queue &queue) {
  int *ints = sycl::malloc_shared<int>(2, queue);
  queue.submit([&](sycl::handler &group) {
    group.set_specialization_constant<line>({10, 1});
    group.single_task([=](sycl::kernel_handler kernel) {
      Line set = kernel.get_specialization_constant<line>();
      ints[0] = set.slope * 4 + set.intercept;
      ints[1] = kernel.get_specialization_constant<untouched>();
    });
  }).wait();
  check("specialization constant", ints[0] == 41);
  check("default of a specialization constant", ints[1] == 7);

  int count = 30;
  queue.copy(&count, counter).wait();
  queue.single_task([] { counter.get() += 12; }).wait();
  queue.copy(counter, &count).wait();
  check("device_global", count == 42);

  ints[0] = 0;
  queue.parallel_for(sycl::nd_range<1>(64, 16), sycl::reduction(ints, sycl::plus<int>()),
                     [](sycl::nd_item<1> item, auto &sum) { sum += int(item.get_global_id(0)); }).wait();
  check("reduction", ints[0] == 2016);
  sycl::free(ints, queue);

  double *reals = sycl::malloc_shared<double>(3, queue);
  reals[0] = 27, reals[1] = 3, reals[2] = 4;
  queue.single_task([=] {
    reals[0] = std::cbrt(reals[0]);
    // This calls __divdc3, which only the device libraries define.
    reals[1] = (std::complex<double>(25, 0) / std::complex<double>(reals[1], reals[2])).imag();
  }).wait();
  check("math", std::abs(reals[0] - 3) < 1e-9 && std::abs(reals[1] + 4) < 1e-9);
  sycl::free(reals, queue);
}
