// Prints what the aspect traits say of the targets that it was compiled for.
#include <sycl/device_aspect_traits.hpp>

#include <cstdio>

template <sycl::aspect... aspects> void print() {
  (std::printf("%d %d\n", sycl::any_device_has_v<aspects>, sycl::all_devices_have_v<aspects>), ...);
}

int main() {
  using sycl::aspect;
  print<aspect::cpu, aspect::gpu, aspect::fp16, aspect::fp64, aspect::atomic64>();
}
