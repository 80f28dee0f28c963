// The control for schedules: a preloaded library that sleeps for a random time, at random, before
// the calls at which threads and processes meet. DELAY_SEED seeds it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static _Atomic uint64_t state;
// Until there is a second thread or process, a delay changes no order and only costs time.
static atomic_bool has_rival;
static bool is_python; // whose mutexes and conditions are the GIL's, and would only slow it down

static uint64_t draw(void) {
  uint64_t bits = atomic_fetch_add(&state, UINT64_C(0x9e3779b97f4a7c15));
  bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
  bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
  return bits ^ bits >> 31;
}

__attribute__((constructor)) static void seed(void) {
  const char *text = getenv("DELAY_SEED");
  is_python = dlsym(RTLD_DEFAULT, "Py_Initialize") != NULL;
  state = text ? strtoull(text, NULL, 10) << 32 : 0;
}

// One call in four sleeps, for 10 us to 20 ms, evenly on a logarithmic scale.
static void delay(void) {
  int saved = errno;
  if (has_rival && draw() % 4 == 0) nanosleep(&(struct timespec){0, 10000L << draw() % 12}, NULL);
  errno = saved;
}

// Each takes at most seven integers or pointers. The C names are ours, to keep clear of the
// headers.
#define DELAYS(name)                                                                               \
  long delayed_##name(long, long, long, long, long, long, long) __asm__(#name);                    \
  long delayed_##name(long a, long b, long c, long d, long e, long f, long g) {                    \
    static long (*next)(long, long, long, long, long, long, long);                                 \
    if (!next) next = (__typeof__(next))dlsym(RTLD_NEXT, #name);                                   \
    if (!strcmp(#name, "fork") || !strcmp(#name, "pthread_create")) has_rival = true;              \
    if (!is_python || !strstr(#name, "pthread_")) delay();                                         \
    return next(a, b, c, d, e, f, g);                                                              \
  }

DELAYS(pthread_create)
DELAYS(pthread_mutex_lock)
DELAYS(pthread_mutex_unlock)
DELAYS(pthread_rwlock_rdlock)
DELAYS(pthread_rwlock_wrlock)
DELAYS(pthread_rwlock_tryrdlock)
DELAYS(pthread_cond_wait)
DELAYS(pthread_cond_signal)
DELAYS(sem_trywait)
DELAYS(sem_wait)
DELAYS(sem_post)
DELAYS(syscall)
DELAYS(fork)
DELAYS(kill)
DELAYS(pause)
DELAYS(pipe)
DELAYS(write)
