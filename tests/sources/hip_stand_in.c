// A stand-in for libamdhip64 that prints the calls it gets, without any address.
// Fat binaries are numbered in the order of their registration.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wrapper { uint32_t magic, version; const char *fatbin; void *unused; };
struct dim3 { unsigned x, y, z; };

static int handles[64], handle_count;
static struct { const void *address; const char *name; int *handle; } kernels[1024];
static int kernel_count;

int *__hipRegisterFatBinary(const struct wrapper *wrapper) {
  int *handle = &handles[handle_count];
  *handle = ++handle_count;
  printf("fatbin %d magic=%x version=%u starts=%.24s aligned=%d\n", *handle, wrapper->magic,
         wrapper->version, wrapper->fatbin, (uintptr_t)wrapper->fatbin % 4096 == 0);
  return handle;
}

void __hipUnregisterFatBinary(int *handle) { printf("unregister %d\n", *handle); }

int __hipRegisterFunction(int *handle, const void *address, const char *function, const char *name,
                          int limit, void *a, void *b, void *c, void *d, void *e) {
  printf("kernel %d %s %s limit=%d nulls=%d\n", *handle, function, name, limit,
         !a && !b && !c && !d && !e);
  kernels[kernel_count].address = address;
  kernels[kernel_count].name = name;
  kernels[kernel_count++].handle = handle;
  return 0;
}

void __hipRegisterVar(int *handle, void *address, const char *variable, const char *name,
                      int is_extern, size_t size, int is_constant, int is_global) {
  printf("variable %d %s %s present=%d extern=%d size=%zu constant=%d global=%d\n", *handle,
         variable, name, address != NULL, is_extern, size, is_constant, is_global);
}

void __hipRegisterManagedVar(int *handle, void **pointer, const void *initial, const char *name,
                             size_t size, unsigned align) {
  printf("managed %d %s size=%zu align=%u\n", *handle, name, size, align);
  *pointer = memcpy(aligned_alloc(align, (size + align - 1) / align * align), initial, size);
}

void __hipRegisterSurface(int *handle, void *address, const char *variable, const char *name,
                          int dimensions, int is_extern) {
  printf("surface %d %s %s present=%d dimensions=%d extern=%d\n", *handle, variable, name,
         address != NULL, dimensions, is_extern);
}

void __hipRegisterTexture(int *handle, void *address, const char *variable, const char *name,
                          int dimensions, int is_normalized, int is_extern) {
  printf("texture %d %s %s present=%d dimensions=%d normalized=%d extern=%d\n", *handle, variable,
         name, address != NULL, dimensions, is_normalized, is_extern);
}

int __hipPushCallConfiguration(struct dim3 grid, struct dim3 block, size_t shared, void *stream) {
  return 0;
}

int __hipPopCallConfiguration(struct dim3 *grid, struct dim3 *block, size_t *shared, void **stream) {
  return 0;
}

int hipLaunchKernel(const void *address, struct dim3 grid, struct dim3 block, void **arguments,
                    size_t shared, void *stream) {
  for (int i = 0; i < kernel_count; i++) {
    if (kernels[i].address == address) {
      printf("launch %d %s\n", *kernels[i].handle, kernels[i].name);
      return 0;
    }
  }
  puts("launch of a kernel that is not registered");
  exit(1);
}
