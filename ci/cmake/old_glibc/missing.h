// missing.h: what we use of newer glibcs and kernels. Where the C library is older than 2.35, as
// the wheel's is, the build includes this before every file.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// System calls that are this new have the same number on every architecture.
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#define FUTEX_LOCK_PI2 13
#define P_PIDFD 3

#if !__GLIBC_PREREQ(2, 30)
#define gettid() ((pid_t)syscall(SYS_gettid))
#define tgkill(pid, tid, number) ((int)syscall(SYS_tgkill, pid, tid, number))

#ifdef SD_PRELOADED // which wraps them for a newer glibc
int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *end);
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *end);
#else
// A step of the wall clock during such a wait shifts its end.
static inline struct timespec sd_on_wall_clock(clockid_t clock, const struct timespec *time) {
  const int64_t second = 1000000000;
  struct timespec now, wall;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  int64_t ns = second + wall.tv_nsec + time->tv_nsec - now.tv_nsec;
  return (struct timespec){wall.tv_sec + time->tv_sec - now.tv_sec - 1 + ns / second, ns % second};
}

static inline int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *end) {
  struct timespec wall = sd_on_wall_clock(clock, end);
  return sem_timedwait(semaphore, &wall);
}

// Only for a condition that has the default clock.
static inline int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                         clockid_t clock, const struct timespec *end) {
  struct timespec wall = sd_on_wall_clock(clock, end);
  return pthread_cond_timedwait(condition, mutex, &wall);
}
#endif
#endif

#if !__GLIBC_PREREQ(2, 31)
int pthread_clockjoin_np(pthread_t thread, void **value, clockid_t clock,
                         const struct timespec *end);
#endif

#ifndef PTRACE_GET_SYSCALL_INFO
#define PTRACE_GET_SYSCALL_INFO 0x420e
enum { PTRACE_SYSCALL_INFO_NONE, PTRACE_SYSCALL_INFO_ENTRY, PTRACE_SYSCALL_INFO_EXIT };
struct __ptrace_syscall_info {
  uint8_t op;
  uint32_t arch;
  uint64_t instruction_pointer, stack_pointer;
  union {
    struct {
      uint64_t nr, args[6];
    } entry;
    struct {
      int64_t rval;
      uint8_t is_error;
    } exit;
  };
};
#endif

#if !__GLIBC_PREREQ(2, 32)
#define strerrordesc_np strerror
#define strerrorname_np(number) ((const char *)NULL)

static inline const char *sigabbrev_np(int number) {
  static const char *const names[] = {
      NULL,   "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1",
      "SEGV", "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN",
      "TTOU", "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "POLL", "PWR",  "SYS"};
  return (size_t)number < sizeof names / sizeof *names ? names[number] : NULL;
}
#endif

#if !__GLIBC_PREREQ(2, 34)
#define close_range(first, last, flags) ((int)syscall(SYS_close_range, first, last, flags))
int execveat(int at, const char *path, char *const argv[], char *const env[], int flags);
#endif

#ifndef PTRACE_GET_RSEQ_CONFIGURATION
#define PTRACE_GET_RSEQ_CONFIGURATION 0x420f
struct __ptrace_rseq_configuration {
  uint64_t rseq_abi_pointer;
  uint32_t rseq_abi_size, signature, flags, pad;
};
#endif

// loader.c defines it.
struct dl_find_object {
  unsigned long long dlfo_flags;
  void *dlfo_map_start, *dlfo_map_end;
  struct link_map *dlfo_link_map;
  void *dlfo_eh_frame;
  unsigned long long reserved[7];
};
__attribute__((visibility("hidden"))) int _dl_find_object(void *address,
                                                          struct dl_find_object *out);
