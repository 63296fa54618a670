// Device code and no kernel. It includes nothing, so it compiles quickly.
#ifdef __SYCL_DEVICE_ONLY__
__attribute__((sycl_device))
#endif
int triple(int x) { return 3 * x; }
