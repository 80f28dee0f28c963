// Mutexes, conditions and semaphores, and the orders in which locks are taken.
#include <time.h>

#include "disturb/preload/preload.h"

enum { ORDERS = 4096 };
static _Atomic uint64_t orders_seen[ORDERS];

static uint64_t order_of(const void *first, const void *second) {
  return sd_mix(sd_mix(0, (uintptr_t)first), (uintptr_t)second);
}

// A semaphore need not be a lock, so holding one means little until an order is reversed.
static turn_kind classify(const void *lock, bool is_semaphore) {
  turn_kind kind = lock == thread.last_released ? TURN_SUSPECT : TURN_ORDINARY;
  for (uint32_t i = 0; i < thread.lock_count; i++) {
    uint64_t order = order_of(thread.locks[i], lock), reverse = order_of(lock, thread.locks[i]);
    orders_seen[order % ORDERS] = order;
    if (order != reverse && orders_seen[reverse % ORDERS] == reverse) kind = TURN_REVERSED;
    else if (kind == TURN_ORDINARY && !is_semaphore) kind = TURN_SUSPECT;
  }
  return kind;
}

static void forget(const void *lock) {
  for (uint32_t i = 0; i < thread.lock_count; i++)
    if (thread.locks[i] == lock) thread.locks[i] = thread.locks[--thread.lock_count];
}

static void remember(const void *lock) {
  forget(lock);
  if (thread.lock_count == LOCKS_TRACKED) thread.lock_count = 0;
  thread.locks[thread.lock_count++] = lock;
}

// The interpreter's own mutexes and conditions are the GIL's, which it uses around every call.
static bool takes_turns(uintptr_t caller) { return is_scheduled() && !is_interpreter(caller); }

#define ACQUIRES(lock, expression)                                                                 \
  if (!takes_turns(CALLER)) return expression;                                                     \
  int error = IN_TURN(classify(lock, false), lock, expression, TURN_WOKEN);                        \
  if (!error) remember(lock);                                                                      \
  return error

#define RELEASES(lock, expression)                                                                 \
  int error = expression;                                                                          \
  if (!takes_turns(CALLER)) return error;                                                          \
  forget(thread.last_released = lock);                                                             \
  TAKE_TURN(TURN_RELEASED);                                                                        \
  return error

// A process that dies with a lock that others share leaves them waiting.
static int lock_mutex(pthread_mutex_t *mutex) {
  if (!disturb_mutex_is_shared(mutex)) return NEXT(pthread_mutex_lock)(mutex);
  return AT_POINT(NEXT(pthread_mutex_lock)(mutex), 0, "mutex_lock");
}

EXPORT int pthread_mutex_lock(pthread_mutex_t *lock) { ACQUIRES(lock, lock_mutex(lock)); }
EXPORT int pthread_mutex_unlock(pthread_mutex_t *lock) {
  RELEASES(lock, NEXT(pthread_mutex_unlock)(lock));
}

#define TAKES(function, type)                                                                      \
  EXPORT int function(type *lock) { ACQUIRES(lock, NEXT(function)(lock)); }
#define TAKES_UNTIL(timed, clocked, type)                                                          \
  EXPORT int timed(type *lock, const struct timespec *end) {                                       \
    ACQUIRES(lock, NEXT(timed)(lock, end));                                                        \
  }                                                                                                \
  EXPORT int clocked(type *lock, clockid_t clock, const struct timespec *end) {                    \
    ACQUIRES(lock, NEXT(clocked)(lock, clock, end));                                               \
  }

TAKES(pthread_mutex_trylock, pthread_mutex_t)
TAKES(pthread_rwlock_rdlock, pthread_rwlock_t)
TAKES(pthread_rwlock_wrlock, pthread_rwlock_t)
TAKES(pthread_rwlock_tryrdlock, pthread_rwlock_t)
TAKES(pthread_rwlock_trywrlock, pthread_rwlock_t)
TAKES_UNTIL(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t)
TAKES_UNTIL(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t)
TAKES_UNTIL(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t)

EXPORT int pthread_rwlock_unlock(pthread_rwlock_t *lock) {
  RELEASES(lock, NEXT(pthread_rwlock_unlock)(lock));
}

#define WRAP(style, function, parameters, arguments)                                               \
  EXPORT int function parameters {                                                                 \
    return takes_turns(CALLER) ? style(NEXT(function) arguments) : NEXT(function) arguments;       \
  }

// A woken thread would get its mutex back at once. In life another may come first.
static int retake(pthread_mutex_t *lock, int error, uintptr_t caller) {
  if ((error && error != ETIMEDOUT) || NEXT(pthread_mutex_unlock)(lock) != 0) return error;
  take_turn_at(TURN_ORDINARY, lock, ~caller, false);
  int lock_error = NEXT(pthread_mutex_lock)(lock);
  take_turn_at(TURN_WOKEN, NULL, 0, false);
  return lock_error ? lock_error : error;
}

#define AWAITS(expression)                                                                         \
  if (!takes_turns(CALLER)) return expression;                                                     \
  take_turn_at(TURN_ORDINARY, NULL, CALLER, false);                                                \
  return retake(lock, expression, CALLER)

EXPORT int pthread_cond_wait(pthread_cond_t *on, pthread_mutex_t *lock) {
  AWAITS(NEXT(pthread_cond_wait)(on, lock));
}
EXPORT int pthread_cond_timedwait(pthread_cond_t *on, pthread_mutex_t *lock,
                                  const struct timespec *end) {
  AWAITS(NEXT(pthread_cond_timedwait)(on, lock, end));
}
EXPORT int pthread_cond_clockwait(pthread_cond_t *on, pthread_mutex_t *lock, clockid_t clock,
                                  const struct timespec *end) {
  AWAITS(NEXT(pthread_cond_clockwait)(on, lock, clock, end));
}

WRAP(WAITS, pthread_cond_signal, (pthread_cond_t * on), (on))
WRAP(WAITS, pthread_cond_broadcast, (pthread_cond_t * on), (on))
WRAP(WAKES, pthread_barrier_wait, (pthread_barrier_t * barrier), (barrier))
WRAP(WAITS, pthread_join, (pthread_t id, void **result), (id, result))

// Python's locks are semaphores. It tries each with the GIL held, and lets the GIL go if that
// fails, so there another thread may always have run. Its other calls are no place to be held.
static void before_semaphore(sem_t *semaphore, uintptr_t caller, bool only_tries) {
  if (is_scheduled() && (only_tries || !is_interpreter(caller)))
    take_turn_at(classify(semaphore, true), semaphore, caller, only_tries);
}

static int after_semaphore(sem_t *semaphore, int result, bool may_have_slept) {
  if (!is_scheduled()) return result;
  if (result == 0) remember(semaphore);
  if (may_have_slept) take_turn_at(TURN_WOKEN, NULL, 0, false);
  return result;
}

#define TAKES_SEMAPHORE(expression, only_tries)                                                    \
  before_semaphore(semaphore, CALLER, only_tries);                                                 \
  return after_semaphore(semaphore,                                                                \
                         disturb_semaphore_is_shared(semaphore)                                    \
                             ? AT_POINT(expression, -1, "sem_wait", .blocks = !(only_tries))       \
                             : (expression),                                                       \
                         !(only_tries))

EXPORT int sem_wait(sem_t *semaphore) { TAKES_SEMAPHORE(NEXT(sem_wait)(semaphore), false); }
EXPORT int sem_trywait(sem_t *semaphore) { TAKES_SEMAPHORE(NEXT(sem_trywait)(semaphore), true); }
EXPORT int sem_timedwait(sem_t *semaphore, const struct timespec *end) {
  TAKES_SEMAPHORE(NEXT(sem_timedwait)(semaphore, end), false);
}
EXPORT int sem_clockwait(sem_t *semaphore, clockid_t clock, const struct timespec *end) {
  TAKES_SEMAPHORE(NEXT(sem_clockwait)(semaphore, clock, end), false);
}

EXPORT int sem_post(sem_t *semaphore) {
  if (!is_scheduled()) return NEXT(sem_post)(semaphore);
  forget(thread.last_released = semaphore);
  return takes_turns(CALLER) ? WAKES(NEXT(sem_post)(semaphore)) : NEXT(sem_post)(semaphore);
}
