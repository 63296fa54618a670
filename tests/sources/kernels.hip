// With variables.hip, a program that has one kernel for each way of spelling a name.
#include "bare_hip.h"

extern __device__ int counter;
__device__ int twice(int);
void use_variables();

__global__ void plain(int x) { counter = twice(x); }
extern "C" __global__ void c_name() {}
static __global__ void local() {}
namespace { __global__ void unnamed() {} }
namespace v2 { template <class T, int n> __global__ void generic(T, T *) {} }
template <class F> __global__ void apply(F f) { f(); }

int main() {
  plain<<<1, 1>>>(1);
  c_name<<<1, 1>>>();
  local<<<1, 1>>>();
  unnamed<<<1, 1>>>();
  v2::generic<float, 12><<<1, 1>>>(1, nullptr);
  apply<<<1, 1>>>([] __device__() {});
  use_variables();
}
