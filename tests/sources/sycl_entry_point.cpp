// A kernel for upstream clang, which has no SYCL headers.
template <class Name, class Body> [[clang::sycl_kernel_entry_point(Name)]] void launch(Body body) {
  body();
}

class Store;

void store(int *place) {
  launch<Store>([=] { *place = 42; });
}
