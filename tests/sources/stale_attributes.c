// Stands in for NFS: `statx` of a path answers for PATH.cached, if there is such a file.
#define _GNU_SOURCE
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int statx(int directory, const char *path, int flags, unsigned mask, struct statx *found) {
  char cached[PATH_MAX];
  snprintf(cached, sizeof cached, "%s.cached", path);
  if (syscall(SYS_statx, directory, cached, flags, mask, found) == 0)
    return 0;
  return syscall(SYS_statx, directory, path, flags, mask, found);
}
