// The census counts descriptors in /proc, however they arrived. These only add who made each one.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "leak/shim/shim.h"

// What _FORTIFY_SOURCE calls in place of open, and a call that is newer than some headers.
int __open_2(const char *path, int flags);
int __open64_2(const char *path, int flags);
int __openat_2(int at, const char *path, int flags);
int __openat64_2(int at, const char *path, int flags);
int pidfd_open(pid_t pid, unsigned flags);

int shim_made_fd(int fd, shim_caller caller) {
  struct stat status = {.st_ino = 0};
  if (fd < 0 || fd >= SD_FDS_HINTED) return fd;
  SHIM_ENTER(counting);
  if (!counting || SHIM_SYSCALL(SYS_fstat, fd, &status) != 0) return fd;
  shim_process->slot->fds[fd] =
      (sd_fd_hint){shim_site(SD_RESOURCE_FD, caller), (uint32_t)status.st_ino};
  shim_process->owner->fds_made++;
  return fd;
}

#define MAKES_FD(name, parameters, ...)                                                            \
  SHIM_EXPORT int name parameters {                                                                \
    return shim_made_fd(SHIM_NEXT(name)(__VA_ARGS__), SHIM_CALLER);                                \
  }
MAKES_FD(__open_2, (const char *path, int flags), path, flags)
MAKES_FD(__open64_2, (const char *path, int flags), path, flags)
MAKES_FD(__openat_2, (int at, const char *path, int flags), at, path, flags)
MAKES_FD(__openat64_2, (int at, const char *path, int flags), at, path, flags)
MAKES_FD(socket, (int family, int type, int protocol), family, type, protocol)
MAKES_FD(accept, (int fd, __SOCKADDR_ARG peer, socklen_t *size), fd, peer, size)
MAKES_FD(accept4, (int fd, __SOCKADDR_ARG peer, socklen_t *size, int flags), fd, peer, size, flags)
MAKES_FD(dup, (int fd), fd)
MAKES_FD(dup2, (int fd, int to), fd, to)
MAKES_FD(dup3, (int fd, int to, int flags), fd, to, flags)
MAKES_FD(eventfd, (unsigned count, int flags), count, flags)
MAKES_FD(epoll_create, (int size), size)
MAKES_FD(epoll_create1, (int flags), flags)
MAKES_FD(timerfd_create, (clockid_t clock, int flags), clock, flags)
MAKES_FD(signalfd, (int fd, const sigset_t *signals, int flags), fd, signals, flags)
MAKES_FD(inotify_init, (void), )
MAKES_FD(inotify_init1, (int flags), flags)
MAKES_FD(memfd_create, (const char *name, unsigned flags), name, flags)
MAKES_FD(posix_openpt, (int flags), flags)

// libc has it only from 2.36.
SHIM_EXPORT int pidfd_open(pid_t pid, unsigned flags) {
  long fd = SHIM_SYSCALL(SYS_pidfd_open, pid, flags);
  if (fd < 0) errno = (int)-fd;
  return shim_made_fd(fd < 0 ? -1 : (int)fd, SHIM_CALLER);
}

#define MAKES_PAIR(name, first, second, parameters, ...)                                           \
  SHIM_EXPORT int name parameters {                                                                \
    int result = SHIM_NEXT(name)(__VA_ARGS__);                                                     \
    if (result != 0) return result;                                                                \
    shim_made_fd(first, SHIM_CALLER);                                                              \
    shim_made_fd(second, SHIM_CALLER);                                                             \
    return result;                                                                                 \
  }
MAKES_PAIR(pipe, ends[0], ends[1], (int ends[2]), ends)
MAKES_PAIR(pipe2, ends[0], ends[1], (int ends[2], int flags), ends, flags)
MAKES_PAIR(socketpair, ends[0], ends[1], (int family, int type, int protocol, int ends[2]), family,
           type, protocol, ends)
MAKES_PAIR(openpty, *master, *terminal,
           (int *master, int *terminal, char *name, const struct termios *settings,
            const struct winsize *size),
           master, terminal, name, settings, size)

static int opened(int fd, bool creates, int at, const char *path, shim_caller caller) {
  if (fd >= 0 && creates) shim_made_file(at, path, caller);
  return shim_made_fd(fd, caller);
}

#define OPENS(name, folder, parameters, ...)                                                       \
  SHIM_EXPORT int name parameters {                                                                \
    va_list rest;                                                                                  \
    va_start(rest, flags);                                                                         \
    mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;                             \
    va_end(rest);                                                                                  \
    return opened(SHIM_NEXT(name)(__VA_ARGS__, mode), flags & O_CREAT, folder, path, SHIM_CALLER); \
  }
OPENS(open, AT_FDCWD, (const char *path, int flags, ...), path, flags)
OPENS(open64, AT_FDCWD, (const char *path, int flags, ...), path, flags)
OPENS(openat, at, (int at, const char *path, int flags, ...), at, path, flags)
OPENS(openat64, at, (int at, const char *path, int flags, ...), at, path, flags)

#define CREATES(name, parameters, ...)                                                             \
  SHIM_EXPORT int name parameters {                                                                \
    return opened(SHIM_NEXT(name)(__VA_ARGS__), true, AT_FDCWD, path, SHIM_CALLER);                \
  }                                                                                                \
  SHIM_EXPORT int name##64 parameters {                                                            \
    return opened(SHIM_NEXT(name##64)(__VA_ARGS__), true, AT_FDCWD, path, SHIM_CALLER);            \
  }
CREATES(creat, (const char *path, mode_t mode), path, mode)
CREATES(mkstemp, (char *path), path)
CREATES(mkostemp, (char *path, int flags), path, flags)
CREATES(mkstemps, (char *path, int suffix), path, suffix)
CREATES(mkostemps, (char *path, int suffix, int flags), path, suffix, flags)

SHIM_EXPORT int shm_open(const char *name, int flags, mode_t mode) {
  int fd = SHIM_NEXT(shm_open)(name, flags, mode);
  if (fd >= 0 && flags & O_CREAT) shim_made_shared_file("/dev/shm/", name, SHIM_CALLER);
  return shim_made_fd(fd, SHIM_CALLER);
}

#define OPENS_STREAM(name, creates, file, parameters, ...)                                         \
  SHIM_EXPORT FILE *name parameters {                                                              \
    FILE *stream = SHIM_NEXT(name)(__VA_ARGS__);                                                   \
    if (stream) opened(fileno(stream), creates, AT_FDCWD, file, SHIM_CALLER);                      \
    return stream;                                                                                 \
  }
OPENS_STREAM(fopen, *mode != 'r', path, (const char *path, const char *mode), path, mode)
OPENS_STREAM(fopen64, *mode != 'r', path, (const char *path, const char *mode), path, mode)
OPENS_STREAM(freopen, path &&*mode != 'r', path, (const char *path, const char *mode, FILE *old),
             path, mode, old)
OPENS_STREAM(tmpfile, false, NULL, (void), )
OPENS_STREAM(tmpfile64, false, NULL, (void), )

SHIM_EXPORT DIR *opendir(const char *path) {
  DIR *folder = SHIM_NEXT(opendir)(path);
  if (folder) shim_made_fd(dirfd(folder), SHIM_CALLER);
  return folder;
}

#define CONTROLS(name)                                                                             \
  SHIM_EXPORT int name(int fd, int command, ...) {                                                 \
    va_list rest;                                                                                  \
    va_start(rest, command);                                                                       \
    int result = SHIM_NEXT(name)(fd, command, va_arg(rest, void *));                               \
    va_end(rest);                                                                                  \
    bool duplicates = command == F_DUPFD || command == F_DUPFD_CLOEXEC;                            \
    return duplicates ? shim_made_fd(result, SHIM_CALLER) : result;                                \
  }
CONTROLS(fcntl)
CONTROLS(fcntl64)

SHIM_EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
  ssize_t size = SHIM_NEXT(recvmsg)(fd, message, flags);
  for (struct cmsghdr *part = size >= 0 && message->msg_control ? CMSG_FIRSTHDR(message) : NULL;
       part; part = CMSG_NXTHDR(message, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= part->cmsg_len; at += sizeof(int)) {
      int received;
      memcpy(&received, CMSG_DATA(part) + at, sizeof received);
      shim_made_fd(received, SHIM_CALLER);
    }
  }
  return size;
}
