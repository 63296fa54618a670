// With ask.c and sycl_triple.cpp, a program whose one kernel suits any device and host compiler.
#include <sycl/detail/core.hpp>
#include <sycl/usm.hpp>

SYCL_EXTERNAL int triple(int x);

class Answer;

extern "C" int answer() {
  sycl::queue queue;
  int *shared = sycl::malloc_shared<int>(1, queue);
  *shared = 14;
  queue.single_task<Answer>([=] { *shared = triple(*shared); }).wait();
  int result = *shared;
  sycl::free(shared, queue);
  return result;
}
