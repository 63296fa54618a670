// Looks a path up before `exec`, as Bear's library does, and deletes $DOOMED when a compiler ends.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int execvp(const char *program, char *const arguments[]) {
  access(program, X_OK);
  return execvpe(program, arguments, environ);
}

static void delete_doomed(void) { unlink(getenv("DOOMED")); }

__attribute__((constructor)) static void start(int count, char **arguments) {
  if (count > 1 && strcmp(arguments[1], "-cc1") == 0 && getenv("DOOMED"))
    atexit(delete_doomed);
}
