// With cube.cpp, a program whose target region calls a function of another file.
#include <iostream>
#include <omp.h>
#include <vector>

#pragma omp declare target
int cube(int x);
#pragma omp end declare target

template <typename T> bool cube_all(std::vector<T> &values) {
  T *data = values.data();
  int n = values.size(), on_host = 1;
#pragma omp target map(tofrom : data[0 : n], on_host)
  {
    on_host = omp_is_initial_device();
    for (int i = 0; i < n; i++)
      data[i] = cube(data[i]);
  }
  return on_host;
}

int main() {
  std::vector<int> values{2, 3};
  bool on_host = cube_all(values);
  std::cout << (on_host ? "host " : "device ") << values[0] << ' ' << values[1] << '\n';
}
