// A kernel that needs no SYCL header, for cases that do not run it.
template <class Name, class Body> __attribute__((sycl_kernel)) void launch(const Body &body) {
  body();
}

class Store;

void store(int *place) {
  launch<Store>([=] { *place = 42; });
}
