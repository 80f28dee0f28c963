// A library to preload into shakedown, for a /proc that has no `syscall` files, like gVisor's.
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>

int open(const char *file, int oflag, ...) {
  if (fnmatch("/proc/*/syscall", file, 0) == 0) {
    errno = ENOENT;
    return -1;
  }
  va_list rest;
  va_start(rest, oflag);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  return openat(AT_FDCWD, file, oflag, mode);
}
