// Signals, polls, sleeps and futexes.
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <time.h>
#include <unistd.h>

#include "disturb/preload/preload.h"

#define WRAP(style, function, parameters, arguments)                                               \
  EXPORT int function parameters { return style(NEXT(function) arguments); }
#define SLEEPS(expression) IN_TURN(TURN_WOKEN, NULL, expression, TURN_ORDINARY)

WRAP(WAKES, kill, (pid_t pid, int number), (pid, number))
WRAP(WAKES, pthread_kill, (pthread_t id, int number), (id, number))
WRAP(WAITS, pause, (void), ())
WRAP(WAITS, sigsuspend, (const sigset_t *set), (set))
WRAP(WAITS, sigwait, (const sigset_t *set, int *number), (set, number))
WRAP(WAITS, sigtimedwait, (const sigset_t *set, siginfo_t *info, const struct timespec *time),
     (set, info, time))
WRAP(WAITS, ppoll,
     (struct pollfd * events, nfds_t count, const struct timespec *time, const sigset_t *mask),
     (events, count, time, mask))
WRAP(WAITS, epoll_pwait,
     (int fd, struct epoll_event *events, int count, int timeout_ms, const sigset_t *mask),
     (fd, events, count, timeout_ms, mask))
WRAP(SLEEPS, sched_yield, (void), ())
WRAP(SLEEPS, usleep, (useconds_t time), (time))
WRAP(SLEEPS, nanosleep, (const struct timespec *time, struct timespec *left), (time, left))
WRAP(SLEEPS, clock_nanosleep,
     (clockid_t clock, int flags, const struct timespec *time, struct timespec *left),
     (clock, flags, time, left))

EXPORT unsigned sleep(unsigned seconds) { return SLEEPS(NEXT(sleep)(seconds)); }

static long with_errno(long result) {
  enum { ERRNO_MAX = 4095 };
  if (result >= 0 || result < -ERRNO_MAX) return result;
  errno = (int)-result;
  return -1;
}

// C++'s futures, latches and atomic waits, and Rust's locks, reach the kernel through this.
EXPORT long syscall(long number, ...) {
  va_list list;
  long args[6];
  va_start(list, number);
  for (size_t i = 0; i < sizeof args / sizeof *args; i++) args[i] = va_arg(list, long);
  va_end(list);
  // Allocators call this while they start, when looking up a symbol could call them back.
  if (!shared)
    return with_errno(SHIM_SYSCALL(number, args[0], args[1], args[2], args[3], args[4], args[5]));
#define PASS_ON NEXT(syscall)(number, args[0], args[1], args[2], args[3], args[4], args[5])
  if (number != SYS_futex) return PASS_ON;
  int operation = (int)args[1] & FUTEX_CMD_MASK;
  return operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET ? WAKES(PASS_ON)
                                                                   : WAITS(PASS_ON);
}

#define POLLS(expression, waits)                                                                   \
  WAITS(AT_POINT(expression, -1, "poll", .blocks = (waits), .never_restarts = true))

EXPORT int poll(struct pollfd *events, nfds_t count, int timeout_ms) {
  return POLLS(NEXT(poll)(events, count, timeout_ms), timeout_ms != 0);
}
EXPORT int epoll_wait(int fd, struct epoll_event *events, int count, int timeout_ms) {
  return POLLS(NEXT(epoll_wait)(fd, events, count, timeout_ms), timeout_ms != 0);
}
EXPORT int select(int count, fd_set *reads, fd_set *writes, fd_set *errors,
                  struct timeval *timeout) {
  return POLLS(NEXT(select)(count, reads, writes, errors, timeout),
               !timeout || timeout->tv_sec || timeout->tv_usec);
}
