// Calls made through syscall(2), as programs do for what their libc has no function for.
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "leak/shim/shim.h"

static void follow(long number, const long *arguments, long result, shim_caller caller) {
  if (shim_is_plain_open(number)) shim_made_fd((int)result, caller);
  switch (number) {
  case SYS_mmap:
    shim_mapped((void *)result, (size_t)arguments[1], (int)arguments[2], caller);
    break;
  case SYS_openat:
    if (arguments[2] & O_CREAT) shim_made_file((int)arguments[0], (char *)arguments[1], caller);
    shim_made_fd((int)result, caller);
    break;
  case SYS_setrlimit: shim_limit_set((int)arguments[0]); break;
  case SYS_prlimit64: shim_limit_set((int)arguments[1]); break;
  case SYS_openat2:
  case SYS_socket:
  case SYS_dup:
  case SYS_eventfd2:
  case SYS_memfd_create:
  case SYS_pidfd_open:
  case SYS_pidfd_getfd:
  case SYS_perf_event_open:
  case SYS_io_uring_setup:
  case SYS_userfaultfd: shim_made_fd((int)result, caller); break;
  default: break;
  }
}

SHIM_EXPORT long syscall(long number, ...) {
  long a[6];
  va_list rest;
  va_start(rest, number);
  for (int i = 0; i < 6; i++) a[i] = va_arg(rest, long);
  va_end(rest);
  if (number == SYS_munmap) shim_unmapping((void *)a[0], (size_t)a[1]);
  if (number == SYS_mlockall) shim_locking_all();
  if (number == SYS_mremap)
    return (long)shim_remap((void *)a[0], (size_t)a[1], (size_t)a[2], (int)a[3], (void *)a[4],
                            SHIM_CALLER);
  // Made directly, since allocators use it before dlsym can work.
  long result;
  do result = shim_syscall6(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  while (number == SYS_mmap && result == -ENOMEM && shim_makes_room((size_t)a[1]));
  if (result < 0 && result > -4096) {
    errno = (int)-result;
    return -1;
  }
  follow(number, a, result, SHIM_CALLER);
  return result;
}
