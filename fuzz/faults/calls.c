// The fallible calls of the runtime, as the linker's --wrap routes them here; CMake takes the list
// from the lines that start with WRAP or FAILS. Each fails only in a way that Linux really can.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "fuzz/faults/points.h"

#define WRAP(type, name, parameters)                                                               \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters;                                                                   \
  type __wrap_##name parameters

// A call that gives `failure` and sets errno to `code`. Calls of one `kind` are numbered together.
#define FAILS(type, name, kind, failure, code, parameters, arguments)                              \
  WRAP(type, name, parameters) {                                                                   \
    if (!sd_fault_at(kind, SD_FAULT_FAILS)) return __real_##name arguments;                        \
    errno = code;                                                                                  \
    return failure;                                                                                \
  }

// clang-format off
FAILS(void *, malloc, "alloc", NULL, ENOMEM, (size_t n), (n))
FAILS(void *, calloc, "alloc", NULL, ENOMEM, (size_t n, size_t m), (n, m))
FAILS(void *, realloc, "alloc", NULL, ENOMEM, (void *p, size_t n), (p, n))
FAILS(void *, reallocarray, "alloc", NULL, ENOMEM, (void *p, size_t n, size_t m), (p, n, m))
FAILS(void *, aligned_alloc, "alloc", NULL, ENOMEM, (size_t a, size_t n), (a, n))
FAILS(int, posix_memalign, "alloc", ENOMEM, errno, (void **p, size_t a, size_t n), (p, a, n))
FAILS(char *, strdup, "alloc", NULL, ENOMEM, (const char *s), (s))
FAILS(char *, strndup, "alloc", NULL, ENOMEM, (const char *s, size_t n), (s, n))
FAILS(FILE *, open_memstream, "alloc", NULL, ENOMEM, (char **p, size_t *n), (p, n))
FAILS(void *, mmap, "mmap", MAP_FAILED, ENOMEM,
      (void *p, size_t n, int access, int flags, int fd, off_t at), (p, n, access, flags, fd, at))
FAILS(int, pipe2, "pipe", -1, EMFILE, (int ends[2], int flags), (ends, flags))
FAILS(int, eventfd, "eventfd", -1, EMFILE, (unsigned value, int flags), (value, flags))
FAILS(int, memfd_create, "memfd", -1, EMFILE, (const char *name, unsigned flags), (name, flags))
FAILS(int, socket, "socket", -1, EMFILE, (int family, int type, int p), (family, type, p))
FAILS(int, socketpair, "socketpair", -1, EMFILE, (int f, int t, int p, int e[2]), (f, t, p, e))
FAILS(int, bind, "bind", -1, EADDRINUSE, (int fd, const void *a, socklen_t n), (fd, a, n))
FAILS(int, listen, "listen", -1, EADDRINUSE, (int fd, int backlog), (fd, backlog))
FAILS(int, connect, "connect", -1, ENETUNREACH, (int fd, const void *a, socklen_t n), (fd, a, n))
FAILS(int, getsockname, "getsockname", -1, ENOBUFS, (int fd, void *a, socklen_t *n), (fd, a, n))
FAILS(int, getaddrinfo, "getaddrinfo", EAI_MEMORY, ENOMEM,
      (const char *host, const char *port, const void *hints, void *out), (host, port, hints, out))
FAILS(int, mkdir, "mkdir", -1, ENOSPC, (const char *path, mode_t mode), (path, mode))
FAILS(char *, mkdtemp, "mkdir", NULL, ENOSPC, (char *pattern), (pattern))
FAILS(int, rename, "rename", -1, ENOSPC, (const char *from, const char *to), (from, to))
FAILS(char *, realpath, "realpath", NULL, ENOMEM, (const char *path, char *out), (path, out))
FAILS(int, execvp, "exec", -1, ENOMEM, (const char *name, char *const *argv), (name, argv))
// clang-format on

// Whether the call is to fail, in which case errno is set.
static bool fails(sd_fault_mode mode, int code) {
  if (mode == SD_FAULT_NONE || mode == SD_FAULT_SHORT) return false;
  errno = mode == SD_FAULT_EINTR ? EINTR : code;
  return true;
}

WRAP(int, open, (const char *path, int flags, ...)) {
  va_list arguments;
  va_start(arguments, flags);
  mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
  va_end(arguments);
  return fails(sd_fault_at("open", SD_FAULT_FAILS), EMFILE) ? -1 : __real_open(path, flags, mode);
}

WRAP(int, accept4, (int fd, void *address, socklen_t *size, int flags)) {
  if (fails(sd_fault_at("accept", SD_FAULT_FAILS | SD_FAULT_EINTR), EMFILE)) return -1;
  return __real_accept4(fd, address, size, flags);
}

// A real failure, so that dlerror has its text.
WRAP(void *, dlopen, (const char *path, int flags)) {
  return __real_dlopen(sd_fault_at("dlopen", SD_FAULT_FAILS) ? "/dev/null" : path, flags);
}

WRAP(int, poll, (struct pollfd * fds, nfds_t count, int timeout_ms)) {
  // With nothing to wait for, a signal has nothing to interrupt.
  unsigned modes = SD_FAULT_FAILS | (timeout_ms ? SD_FAULT_EINTR : 0);
  return fails(sd_fault_at("poll", modes), ENOMEM) ? -1 : __real_poll(fds, count, timeout_ms);
}

WRAP(int, ppoll, (struct pollfd * fds, nfds_t count, const void *timeout, const void *mask)) {
  if (fails(sd_fault_at("poll", SD_FAULT_FAILS | SD_FAULT_EINTR), ENOMEM)) return -1;
  return __real_ppoll(fds, count, timeout, mask);
}

WRAP(pid_t, waitpid, (pid_t pid, int *status, int flags)) {
  if (!(flags & WNOHANG) && fails(sd_fault_at("wait", SD_FAULT_EINTR), 0)) return -1;
  return __real_waitpid(pid, status, flags);
}

WRAP(int, waitid, (idtype_t type, id_t id, siginfo_t *info, int flags)) {
  if (!(flags & WNOHANG) && fails(sd_fault_at("wait", SD_FAULT_EINTR), 0)) return -1;
  return __real_waitid(type, id, info, flags);
}

// Datagrams, counters and small messages on pipes move whole or not at all.
static bool can_be_short(int fd, size_t size) {
  int saved_errno = errno, type = 0;
  struct stat info;
  bool can = size > 1 && fstat(fd, &info) == 0 &&
             (S_ISREG(info.st_mode) || (S_ISFIFO(info.st_mode) && size > PIPE_BUF) ||
              (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
               type == SOCK_STREAM));
  errno = saved_errno;
  return can;
}

// May shorten *size. A read asks for far more than there is, so it is cut to a few bytes.
static bool transfer_fails(const char *call, int fd, size_t *size, int code) {
  if (fd == STDERR_FILENO) return false;
  unsigned modes = SD_FAULT_FAILS | SD_FAULT_EINTR | (can_be_short(fd, *size) ? SD_FAULT_SHORT : 0);
  sd_fault_mode mode = sd_fault_at(call, modes);
  if (mode == SD_FAULT_SHORT) *size = *size > 6 ? 3 : 1;
  return fails(mode, code);
}

WRAP(ssize_t, read, (int fd, void *data, size_t size)) {
  return transfer_fails("read", fd, &size, EIO) ? -1 : __real_read(fd, data, size);
}

WRAP(ssize_t, recv, (int fd, void *data, size_t size, int flags)) {
  return transfer_fails("recv", fd, &size, ECONNRESET) ? -1 : __real_recv(fd, data, size, flags);
}

WRAP(ssize_t, write, (int fd, const void *data, size_t size)) {
  return transfer_fails("write", fd, &size, ENOSPC) ? -1 : __real_write(fd, data, size);
}

WRAP(ssize_t, send, (int fd, const void *data, size_t size, int flags)) {
  return transfer_fails("send", fd, &size, ENOBUFS) ? -1 : __real_send(fd, data, size, flags);
}

// Shortening a message shortens its first part and drops the rest.
static bool message_fails(const char *call, int fd, struct msghdr *message, struct iovec *first,
                          int code) {
  *first = message->msg_iovlen ? *message->msg_iov : (struct iovec){0};
  size_t asked = first->iov_len;
  if (transfer_fails(call, fd, &first->iov_len, code)) return true;
  if (first->iov_len == asked) return false;
  message->msg_iov = first;
  message->msg_iovlen = 1;
  return false;
}

WRAP(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags)) {
  struct msghdr sent = *message;
  struct iovec first;
  return message_fails("send", fd, &sent, &first, ENOBUFS) ? -1 : __real_sendmsg(fd, &sent, flags);
}

WRAP(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags)) {
  struct msghdr received = *message;
  struct iovec first;
  if (message_fails("recv", fd, &received, &first, ECONNRESET)) return -1;
  ssize_t size = __real_recvmsg(fd, &received, flags);
  received.msg_iov = message->msg_iov;
  received.msg_iovlen = message->msg_iovlen;
  *message = received;
  return size;
}

WRAP(pid_t, fork, (void)) {
  if (fails(sd_fault_at("fork", SD_FAULT_FAILS), EAGAIN)) return -1;
  sd_actor child = sd_actor_next('p');
  pid_t pid = __real_fork();
  if (pid == 0) sd_actor_adopt(&child);
  return pid;
}

typedef struct thread_start {
  sd_actor actor;
  void *(*run)(void *);
  void *argument;
} thread_start;

static void *start_thread(void *block) {
  thread_start start = *(thread_start *)block;
  free(block);
  sd_actor_adopt(&start.actor);
  return start.run(start.argument);
}

WRAP(int, pthread_create, (pthread_t * id, const void *options, void *(*run)(void *), void *with)) {
  thread_start *start = sd_fault_at("thread", SD_FAULT_FAILS) ? NULL : __real_malloc(sizeof *start);
  if (!start) return EAGAIN;
  *start = (thread_start){sd_actor_next('t'), run, with};
  int code = __real_pthread_create(id, options, start_thread, start);
  if (code) free(start);
  return code;
}

typedef struct stack_range {
  void *lowest;
  size_t size;
} stack_range;

static stack_range own_stack(void) {
  stack_range stack = {0};
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return stack;
  pthread_attr_getstack(&attributes, &stack.lowest, &stack.size);
  pthread_attr_destroy(&attributes);
  return stack;
}

static stack_range first_stack;
__attribute__((constructor)) static void note_first_stack(void) { first_stack = own_stack(); }

// In a child forked by a later thread, LeakSanitizer scans neither that thread's stack nor the
// first one's, and would take all that they hold for lost.
static void check_for_leaks(void) {
  stack_range stack = own_stack();
  if (stack.lowest != first_stack.lowest) {
    __lsan_register_root_region(stack.lowest, stack.size);
    __lsan_register_root_region(first_stack.lowest, first_stack.size);
  }
  __lsan_do_leak_check();
}

// Children end without exit handlers, so the one that met the fault is checked for leaks here.
WRAP(void, _exit, (int status)) {
  if (sd_faults_fired_here()) check_for_leaks();
  __real__exit(status);
}
