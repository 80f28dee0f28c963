// A thread is counted until it has ended and has also been joined or detached: till then it keeps
// its stack.
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/resource.h>
#include <threads.h>

#include "leak/shim/objects.h"
#include "leak/shim/tally.h"

extern void *__libc_stack_end;

typedef struct launch {
  void *routine, *argument;
  size_t stack_size;
  _Atomic uint32_t counted; // a futex
  atomic_flag taken;
} launch;

// Not from malloc: a thread's first call to it makes glibc reserve an arena for that thread.
static launch launches[1024];
static _Atomic size_t next_launch;

void shim_learn_main_stack(void) {
  const rlim_t most = (rlim_t)64 << 20;
  struct rlimit limit;
  uintptr_t high = (uintptr_t)__libc_stack_end, here = (uintptr_t)&limit;
  if (getrlimit(RLIMIT_STACK, &limit) != 0) return;
  uintptr_t low = high - (limit.rlim_cur < most ? limit.rlim_cur : most);
  if (here < low || here > high) return;
  shim_thread.stack_low = low;
  shim_thread.stack_high = high;
}

// glibc keeps a thread's descriptor, which its handle points to, in the last page of its stack.
static void learn_own_stack(size_t size) {
  uintptr_t high = pthread_self(), here = (uintptr_t)&size;
  if (size <= SD_PAGE_SIZE || high - here >= size - SD_PAGE_SIZE) return;
  shim_thread.stack_low = high - (size - SD_PAGE_SIZE);
  shim_thread.stack_high = high;
}

// Destructors that run later may set the key again, and so bring us here twice.
void shim_thread_ended(void *unused) {
  shim_free_environment();
  if (shim_thread.exiting) return;
  shim_object_release(pthread_self());
  if (shim_thread.ticket == shim_process->generation + 1) shim_leave_lane();
}

// Waits to be counted, since a thread may detach or end before its creator learns its handle.
static launch begin_thread(launch *shared) {
  while (!shared->counted) SHIM_SYSCALL(SYS_futex, &shared->counted, FUTEX_WAIT_PRIVATE, 0, NULL);
  launch own = {shared->routine, shared->argument, shared->stack_size};
  atomic_flag_clear(&shared->taken);
  learn_own_stack(own.stack_size);
  shim_watch_thread_end();
  return own;
}

static void *run_posix_thread(void *shared) {
  launch own = begin_thread(shared);
  return ((void *(*)(void *))own.routine)(own.argument);
}

static int run_c11_thread(void *shared) {
  launch own = begin_thread(shared);
  return ((thrd_start_t)own.routine)(own.argument);
}

static size_t stack_size_of(const pthread_attr_t *attributes) {
  size_t size = 0;
  pthread_attr_t defaults;
  if (attributes) return pthread_attr_getstacksize(attributes, &size) == 0 ? size : 0;
  if (pthread_attr_init(&defaults) != 0) return 0;
  pthread_attr_getstacksize(&defaults, &size);
  pthread_attr_destroy(&defaults);
  return size;
}

static launch *prepare(void *routine, void *argument, const pthread_attr_t *attributes) {
  launch *shared = &launches[next_launch++ % (sizeof launches / sizeof *launches)];
  if (!shim_counts || atomic_flag_test_and_set(&shared->taken)) return NULL;
  shared->routine = routine;
  shared->argument = argument;
  shared->stack_size = stack_size_of(attributes);
  shared->counted = 0;
  return shared;
}

static void count_thread(pthread_t thread, void *routine, bool joinable, shim_caller caller) {
  SHIM_ENTER(counting);
  if (!counting) return;
  uint32_t site = shim_site_with(SD_RESOURCE_THREAD, (uintptr_t)routine, caller);
  shim_object_add(thread, site, 0, joinable ? 2 : 1);
}

// A thread also fails to start at a limit on tasks, which our room would not help.
static bool makes_room_for_stack(const pthread_attr_t *attributes) {
  size_t size = stack_size_of(attributes);
  void *stack = shim_pages(size + SD_PAGE_SIZE);
  if (stack) SHIM_SYSCALL(SYS_munmap, stack, size + SD_PAGE_SIZE);
  return !stack && shim_makes_room(size);
}

// `thread` is NULL if none was started.
static void finish(launch *shared, const pthread_t *thread, bool joinable, shim_caller caller) {
  if (!thread) {
    atomic_flag_clear(&shared->taken);
    return;
  }
  count_thread(*thread, shared->routine, joinable, caller);
  size_t stack_size = shared->stack_size;
  shared->counted = 1;
  SHIM_SYSCALL(SYS_futex, &shared->counted, FUTEX_WAKE_PRIVATE, 1);
  shim_took_room(stack_size);
}

SHIM_EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                               void *(*routine)(void *), void *argument) {
  launch *shared = prepare((void *)routine, argument, attributes);
  if (!shared) return SHIM_NEXT(pthread_create)(thread, attributes, routine, argument);
  int state = PTHREAD_CREATE_JOINABLE;
  if (attributes) pthread_attr_getdetachstate(attributes, &state);
  int result = SHIM_NEXT(pthread_create)(thread, attributes, run_posix_thread, shared);
  finish(shared, result == 0 ? thread : NULL, state == PTHREAD_CREATE_JOINABLE, SHIM_CALLER);
  if (result == EAGAIN && makes_room_for_stack(attributes))
    return SHIM_NEXT(pthread_create)(thread, attributes, routine, argument);
  return result;
}

SHIM_EXPORT int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument) {
  launch *shared = prepare((void *)routine, argument, NULL);
  if (!shared) return SHIM_NEXT(thrd_create)(thread, routine, argument);
  int result = SHIM_NEXT(thrd_create)(thread, run_c11_thread, shared);
  finish(shared, result == thrd_success ? thread : NULL, true, SHIM_CALLER);
  if (result != thrd_success && makes_room_for_stack(NULL))
    return SHIM_NEXT(thrd_create)(thread, routine, argument);
  return result;
}

// Released first: once the call returns, the handle may already be a new thread's.
#define RELEASES(name, parameters, ...)                                                            \
  SHIM_EXPORT int name parameters {                                                                \
    shim_object_release(thread);                                                                   \
    return SHIM_NEXT(name)(__VA_ARGS__);                                                           \
  }
RELEASES(pthread_join, (pthread_t thread, void **value), thread, value)
RELEASES(pthread_detach, (pthread_t thread), thread)
RELEASES(thrd_join, (thrd_t thread, int *value), thread, value)
RELEASES(thrd_detach, (thrd_t thread), thread)

// libc has pthread_clockjoin_np only from 2.31.
#define MAY_RELEASE(name, parameters, ...)                                                         \
  SHIM_EXPORT int name parameters {                                                                \
    __typeof__(&(name)) next = SHIM_NEXT(name);                                                    \
    int result = next ? next(__VA_ARGS__) : ENOSYS;                                                \
    if (result == 0) shim_object_release(thread);                                                  \
    return result;                                                                                 \
  }
MAY_RELEASE(pthread_tryjoin_np, (pthread_t thread, void **value), thread, value)
MAY_RELEASE(pthread_timedjoin_np, (pthread_t thread, void **value, const struct timespec *until),
            thread, value, until)
MAY_RELEASE(pthread_clockjoin_np,
            (pthread_t thread, void **value, clockid_t clock, const struct timespec *until), thread,
            value, clock, until)
