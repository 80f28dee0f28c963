// Calls that make, change or lock files, and those that need a new descriptor.
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disturb/preload/preload.h"

// `arguments` is in parentheses. The rest are fields of `call`.
#define WRAP(function, parameters, arguments, ...)                                                 \
  EXPORT int function parameters {                                                                 \
    return WAITS(AT_POINT(NEXT(function) arguments, -1, __VA_ARGS__));                             \
  }

WRAP(pipe, (int ends[2]), (ends), "pipe", EMFILE)
WRAP(pipe2, (int ends[2], int flags), (ends, flags), "pipe", EMFILE)
WRAP(socket, (int family, int type, int protocol), (family, type, protocol), "socket", EMFILE)
WRAP(socketpair, (int family, int type, int protocol, int ends[2]), (family, type, protocol, ends),
     "socketpair", EMFILE)
WRAP(accept, (int fd, __SOCKADDR_ARG from, socklen_t *size), (fd, from, size), "accept", EMFILE,
     .blocks = shared && is_blocking(fd))
WRAP(accept4, (int fd, __SOCKADDR_ARG from, socklen_t *size, int flags), (fd, from, size, flags),
     "accept", EMFILE, .blocks = shared && is_blocking(fd))
WRAP(eventfd, (unsigned count, int flags), (count, flags), "eventfd", EMFILE)
WRAP(mkstemp, (char *pattern), (pattern), "mkstemp", ENOSPC)
WRAP(mkstemp64, (char *pattern), (pattern), "mkstemp", ENOSPC)
WRAP(rename, (const char *from, const char *to), (from, to), "rename", ENOSPC)
WRAP(unlink, (const char *path), (path), "unlink")
WRAP(ftruncate, (int fd, off_t size), (fd, size), "ftruncate")
WRAP(ftruncate64, (int fd, off64_t size), (fd, size), "ftruncate")
WRAP(fsync, (int fd), (fd), "fsync", ENOSPC)
WRAP(flock, (int fd, int operation), (fd, operation), "flock")
WRAP(lockf, (int fd, int operation, off_t size), (fd, operation, size), "lockf")

// A full disk does not fail what is there already.
static int creation_error(int folder, const char *path, int otherwise) {
  return shared && SHIM_SYSCALL(SYS_faccessat, folder, path, F_OK) == -ENOENT ? ENOSPC : otherwise;
}

WRAP(mkdir, (const char *path, mode_t mode), (path, mode), "mkdir",
     creation_error(AT_FDCWD, path, 0))

// Opening a file to read it is no turn: an import would make thousands.
#define OPENS(function, folder, ...)                                                               \
  va_list rest;                                                                                    \
  va_start(rest, flags);                                                                           \
  mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;                               \
  va_end(rest);                                                                                    \
  if (flags & O_CREAT) TAKE_TURN(TURN_ORDINARY);                                                   \
  int fd = AT_POINT(NEXT(function)(__VA_ARGS__, flags, mode), -1, "open",                          \
                    flags & O_CREAT ? creation_error(folder, path, EMFILE) : EMFILE);              \
  if (flags & O_CREAT) TAKE_TURN(TURN_RELEASED);                                                   \
  return fd

EXPORT int open(const char *path, int flags, ...) { OPENS(open, AT_FDCWD, path); }
EXPORT int open64(const char *path, int flags, ...) { OPENS(open64, AT_FDCWD, path); }
EXPORT int openat(int at, const char *path, int flags, ...) { OPENS(openat, at, at, path); }
EXPORT int openat64(int at, const char *path, int flags, ...) { OPENS(openat64, at, at, path); }

EXPORT FILE *fopen(const char *path, const char *mode) {
  return AT_POINT(NEXT(fopen)(path, mode), NULL, "fopen", EMFILE);
}
EXPORT FILE *fopen64(const char *path, const char *mode) {
  return AT_POINT(NEXT(fopen64)(path, mode), NULL, "fopen", EMFILE);
}

// Closing a pipe wakes its other end.
EXPORT int close(int fd) {
  channel_kind kind = is_scheduled() ? examine_descriptor(fd).kind : OTHER_CHANNEL;
  return kind == OTHER_CHANNEL || kind == OWN_FILE ? NEXT(close)(fd) : WAITS(NEXT(close)(fd));
}
