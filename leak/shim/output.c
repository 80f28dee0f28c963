// When the census wants a sample, the thread that prints a line flushes it and waits until the
// census has read it. A mark is then counted where it was printed, however late the census runs and
// however the program buffers. At other times printing costs one addition and a look at the clock.
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "leak/shim/shim.h"

#undef fwrite_unlocked

// What _FORTIFY_SOURCE calls in place of the printf family.
int __printf_chk(int level, const char *format, ...);
int __fprintf_chk(FILE *stream, int level, const char *format, ...);
int __vprintf_chk(int level, const char *format, va_list arguments);
int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments);
int __dprintf_chk(int fd, int level, const char *format, ...);
int __vdprintf_chk(int fd, int level, const char *format, va_list arguments);

static const int64_t second_ns = 1000000000;

static int64_t now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * second_ns + now.tv_nsec;
}

static bool sample_is_wanted(int fd) {
  if (!shim_shared || (fd != STDOUT_FILENO && fd != STDERR_FILENO)) return false;
  sd_hold *hold = &shim_shared->hold;
  if (!hold->pipe_inodes[0]) return false;
  if (++hold->lines < hold->from_line && now_ns() < hold->from_ns) return false;
  struct stat status = {.st_ino = 0};
  return SHIM_SYSCALL(SYS_fstat, fd, &status) == 0 && S_ISFIFO(status.st_mode) &&
         (status.st_ino == hold->pipe_inodes[0] || status.st_ino == hold->pipe_inodes[1]);
}

// When shakedown has been killed, the pipe is kept open for the job to clean up, but not read.
static _Atomic bool census_is_gone;

// Each read empties the pipe, so our line is in the read under way or in the next.
static void wait_for_census(int fd) {
  sd_hold *hold = &shim_shared->hold;
  int64_t start = now_ns();
  uint32_t first = hold->reads;
  for (uint32_t reads = first; reads - first < 2 && !census_is_gone; reads = hold->reads) {
    int unread = 0;
    if (SHIM_SYSCALL(SYS_ioctl, fd, FIONREAD, &unread) != 0 || (!unread && !hold->reading)) break;
    // An error means that nobody reads the pipe any more.
    if (SHIM_SYSCALL(SYS_ppoll, &(struct pollfd){fd}, 1, &(struct timespec){0}) != 0) break;
    if (now_ns() - start > 10 * second_ns) break;
    struct timespec patience = {.tv_nsec = second_ns / 5};
    if (SHIM_SYSCALL(SYS_futex, &hold->reads, FUTEX_WAIT, reads, &patience) == -ETIMEDOUT)
      census_is_gone =
          SHIM_SYSCALL(SYS_faccessat, AT_FDCWD, strchr(shim_census_entry, '=') + 1, F_OK) != 0;
  }
  hold->held_ns += now_ns() - start;
}

static void printed_to_fd(int fd) {
  if (sample_is_wanted(fd)) wait_for_census(fd);
}

static bool is_standard(FILE *stream) { return stream == stdout || stream == stderr; }

static void printed(FILE *stream) {
  if (!is_standard(stream)) return;
  int saved = errno;
  int fd = fileno_unlocked(stream);
  if (sample_is_wanted(fd) && SHIM_NEXT(fflush)(stream) == 0) wait_for_census(fd);
  errno = saved;
}

SHIM_EXPORT ssize_t write(int fd, const void *data, size_t size) {
  ssize_t written = SHIM_NEXT(write)(fd, data, size);
  if (fd <= STDERR_FILENO && written > 0 && memchr(data, '\n', (size_t)written)) printed_to_fd(fd);
  return written;
}

SHIM_EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
  ssize_t written = SHIM_NEXT(writev)(fd, parts, count);
  if (written > 0) printed_to_fd(fd);
  return written;
}

#define PRINTS(type, name, to, ends_line, parameters, ...)                                         \
  SHIM_EXPORT type name parameters {                                                               \
    type result = SHIM_NEXT(name)(__VA_ARGS__);                                                    \
    if (is_standard(to) && (ends_line)) printed(to);                                               \
    return result;                                                                                 \
  }
#define PRINTS_WITH_OR_WITHOUT_LOCK(type, name, ...)                                               \
  PRINTS(type, name, __VA_ARGS__) PRINTS(type, name##_unlocked, __VA_ARGS__)
PRINTS(int, puts, stdout, true, (const char *text), text)
PRINTS(int, putchar, stdout, byte == '\n', (int byte), byte)
PRINTS(int, putc, stream, byte == '\n', (int byte, FILE *stream), byte, stream)
PRINTS(int, fputc, stream, byte == '\n', (int byte, FILE *stream), byte, stream)
PRINTS(int, __overflow, stream, byte == '\n', (FILE * stream, int byte), stream, byte)
PRINTS_WITH_OR_WITHOUT_LOCK(int, fputs, stream, strchr(text, '\n'),
                            (const char *text, FILE *stream), text, stream)
PRINTS_WITH_OR_WITHOUT_LOCK(size_t, fwrite, stream, result &&memchr(data, '\n', size *result),
                            (const void *data, size_t size, size_t count, FILE *stream), data, size,
                            count, stream)
PRINTS_WITH_OR_WITHOUT_LOCK(int, fflush, (stream ? stream : stdout), true, (FILE * stream), stream)
PRINTS(int, vprintf, stdout, true, (const char *format, va_list rest), format, rest)
PRINTS(int, vfprintf, stream, true, (FILE * stream, const char *format, va_list rest), stream,
       format, rest)
PRINTS(int, __vprintf_chk, stdout, true, (int level, const char *format, va_list rest), level,
       format, rest)
PRINTS(int, __vfprintf_chk, stream, true,
       (FILE * stream, int level, const char *format, va_list rest), stream, level, format, rest)

#define FORMATS(name, next, after, parameters, ...)                                                \
  SHIM_EXPORT int name parameters {                                                                \
    va_list rest;                                                                                  \
    va_start(rest, format);                                                                        \
    int result = SHIM_NEXT(next)(__VA_ARGS__, rest);                                               \
    va_end(rest);                                                                                  \
    after;                                                                                         \
    return result;                                                                                 \
  }
FORMATS(printf, vprintf, printed(stdout), (const char *format, ...), format)
FORMATS(fprintf, vfprintf, printed(stream), (FILE * stream, const char *format, ...), stream,
        format)
FORMATS(dprintf, vdprintf, printed_to_fd(fd), (int fd, const char *format, ...), fd, format)
FORMATS(__printf_chk, __vprintf_chk, printed(stdout), (int level, const char *format, ...), level,
        format)
FORMATS(__fprintf_chk, __vfprintf_chk, printed(stream),
        (FILE * stream, int level, const char *format, ...), stream, level, format)
FORMATS(__dprintf_chk, __vdprintf_chk, printed_to_fd(fd),
        (int fd, int level, const char *format, ...), fd, level, format)
