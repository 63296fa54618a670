// The length of a vector, in C++ with OpenMP. It checks its result.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>
#include <vector>

int main() {
  std::vector<double> values(1000);
  std::iota(values.begin(), values.end(), 0.0);
  const double *x = values.data();
  const int n = values.size();

  const auto start = std::chrono::steady_clock::now();
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(to : x[:n])
  for (int i = 0; i < n; i++)
    sum += x[i] * x[i];
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  std::cout << "length " << std::sqrt(sum) << " in " << time.count() << " s\n";
  return sum != std::inner_product(values.begin(), values.end(), x, 0.0);
}
