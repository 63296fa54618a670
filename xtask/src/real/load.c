// Loads ggml's GPU back end with every symbol bound, registers it, and prints its name.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *or_exit(void *found) {
  if (!found) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return found;
}

int main(int argc, char **argv) {
  if (argc != 2)
    return 2;
  void *library = or_exit(dlopen(argv[1], RTLD_NOW));
  void *(*registration)(void) = or_exit(dlsym(library, "ggml_backend_cuda_reg"));
  const char *(*name_of)(void *) = or_exit(dlsym(library, "ggml_backend_reg_name"));
  puts(name_of(registration()));
}
