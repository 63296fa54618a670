// Loads each library that its arguments name, and asks it for the answer.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **libraries) {
  for (int i = 1; i < count; i++) {
    void *library = dlopen(libraries[i], RTLD_NOW);
    if (!library) {
      puts(dlerror());
      return 1;
    }
    int (*answer)(void) = dlsym(library, "answer");
    printf("%d\n", answer());
  }
}
