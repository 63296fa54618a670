// A stand-in for the registration calls of HIP, CUDA, OpenMP and SYCL. It writes what it is given
// to registered/N, from the program's memory, so a pointer that leads elsewhere ends the program.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wrapper { uint32_t magic, version; const char *container; };

static uint64_t number(const char *place, size_t size) {
  uint64_t value = 0;
  return *(uint64_t *)memcpy(&value, place, size);
}

static uint64_t size_of(const char *start) {
  if (number(start, 4) == 0xba55ed50)
    return 16 + number(start + 8, 8);
  if (!memcmp(start, "CCOB", 4))
    return number(start + 8, number(start + 4, 2) == 2 ? 4 : 8);
  if (memcmp(start, "__CLANG_OFFLOAD_BUNDLE__", 24) || (uintptr_t)start % 4096)
    abort();
  uint64_t size = 0;
  const char *record = start + 32;
  for (uint64_t left = number(start + 24, 8); left; left--) {
    uint64_t end = number(record, 8) + number(record + 8, 8);
    size = end > size ? end : size;
    record += 24 + number(record + 16, 8);
  }
  return size;
}

static int count;

// HIP's runtime takes the end of a container's mapping for the end of what it may read.
static void check_mapping(uintptr_t start, uint64_t size) {
  FILE *maps = fopen("/proc/self/maps", "r");
  for (uintptr_t low, high; fscanf(maps, "%lx-%lx%*[^\n]", &low, &high) == 2;)
    if (start < high && high < start + size)
      abort();
  fclose(maps);
}

static void save(const char *start, uint64_t size) {
  check_mapping((uintptr_t)start, size);
  char name[32];
  snprintf(name, sizeof name, "registered/%d", count++);
  FILE *file = fopen(name, "w");
  if (!file || fwrite(start, 1, size, file) != size || fclose(file))
    abort();
}

struct range { const char *start, *end; };
struct openmp_image { struct range code, entries; };
struct openmp_images { int32_t count; const struct openmp_image *first; struct range entries; };

void __tgt_register_lib(const struct openmp_images *all) {
  for (const struct openmp_image *it = all->first; it < all->first + all->count; it++) {
    if (memcmp(&it->entries, &all->entries, sizeof all->entries))
      abort();
    save(it->code.start, it->code.end - it->code.start);
  }
}

struct sycl_image {
  uint16_t version;
  const char *target, *options[2];
  struct range manifest, code, entries, properties;
};
struct sycl_images { uint16_t version, count; const struct sycl_image *first; };

// The options of each image must name its processor, which its bundle's ID ends with.
void __sycl_register_lib(const struct sycl_images *all) {
  for (const struct sycl_image *it = all->first; it < all->first + all->count; it++) {
    size_t size = it->code.end - it->code.start;
    if (it->version != 2 || !memmem(it->code.start, size, it->options[0], strlen(it->options[0])))
      abort();
    save(it->code.start, size);
  }
}

void *__hipRegisterFatBinary(const struct wrapper *wrapper) {
  save(wrapper->container, size_of(wrapper->container));
  return &count;
}

void *__cudaRegisterFatBinary(const struct wrapper *wrapper) { return __hipRegisterFatBinary(wrapper); }

#define IGNORED(name) void name(void) {}
IGNORED(__hipRegisterFunction) IGNORED(__hipRegisterVar) IGNORED(__hipUnregisterFatBinary)
IGNORED(__hipRegisterManagedVar) IGNORED(__hipRegisterSurface) IGNORED(__hipRegisterTexture)
IGNORED(__hipPopCallConfiguration) IGNORED(hipLaunchKernel)
IGNORED(__cudaRegisterFunction) IGNORED(__cudaRegisterVar) IGNORED(__cudaUnregisterFatBinary)
IGNORED(__cudaRegisterFatBinaryEnd) IGNORED(__cudaPopCallConfiguration) IGNORED(cudaLaunchKernel)
IGNORED(__tgt_unregister_lib) IGNORED(__tgt_target_kernel) IGNORED(__sycl_unregister_lib)
