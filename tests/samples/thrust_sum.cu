// Sums squares with Thrust. It also compiles as HIP, with rocThrust.
#include <thrust/device_vector.h>
#include <thrust/functional.h>
#include <thrust/sequence.h>
#include <thrust/transform_reduce.h>

struct Square {
  __host__ __device__ float operator()(float x) const { return x * x; }
};

int main() {
  thrust::device_vector<float> values(100);
  thrust::sequence(values.begin(), values.end());
  float sum = thrust::transform_reduce(values.begin(), values.end(), Square(), 0.0f, thrust::plus<float>());
  return sum != 328350;
}
