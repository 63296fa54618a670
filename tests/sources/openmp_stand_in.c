// A stand-in for libomptarget that prints the calls it gets. Target regions then run on the host.
#define _GNU_SOURCE
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __clang_major__ < 20
struct entry { void *address; char *name; uint64_t size; uint32_t flags, data; };
#else
struct entry {
  uint64_t reserved;
  uint16_t version, kind;
  uint32_t flags;
  void *address;
  char *name;
  uint64_t size, data;
  void *auxiliary;
};
#endif
struct image { char *begin, *end; struct entry *entries, *entries_end; };
struct library { int image_count; struct image *images; struct entry *entries, *entries_end; };

static struct library *registered;

void __tgt_register_lib(struct library *library) {
  registered = library;
  for (int i = 0; i < library->image_count; i++)
    printf("image for machine %d\n", ((Elf64_Ehdr *)library->images[i].begin)->e_machine);
}

void __tgt_unregister_lib(struct library *library) {
  puts(library == registered ? "unregister" : "unregister of another library");
}

static int has_kernel(const struct image *image, const void *region) {
  for (struct entry *entry = image->entries; entry < image->entries_end; entry++)
    if (entry->address == region)
      return memmem(image->begin, image->end - image->begin, entry->name, strlen(entry->name)) != 0;
  return 0;
}

int __tgt_target_kernel(void *place, int64_t device, int teams, int threads, void *region,
                        void *arguments) {
  for (int i = 0; i < registered->image_count; i++)
    puts(has_kernel(&registered->images[i], region) ? "launch" : "launch of a missing kernel");
  return EXIT_FAILURE;
}
