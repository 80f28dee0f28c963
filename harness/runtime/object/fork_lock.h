// fork_lock.h: global mutexes that a forked child finds unlocked, with their data consistent.
#pragma once

#include "base/scope.h"

#include <pthread.h>

// Defines the static mutex `name` and holds it across every fork. `in_child` (or NULL) runs in the
// child before the unlock. Never take one of these while holding another: a fork takes them all,
// in no particular order.
#define MRT_FORK_LOCK(name, in_child)                                                              \
  static pthread_mutex_t name = PTHREAD_MUTEX_INITIALIZER;                                         \
  static void name##_take(void) { pthread_mutex_lock(&(name)); }                                   \
  static void name##_give(void) { pthread_mutex_unlock(&(name)); }                                 \
  static void name##_give_in_child(void) {                                                         \
    void (*repair)(void) = in_child;                                                               \
    if (repair) repair();                                                                          \
    name##_give();                                                                                 \
  }                                                                                                \
  __attribute__((constructor)) static void name##_guard(void) {                                    \
    pthread_atfork(name##_take, name##_give, name##_give_in_child);                                \
  }

// Holds `mutex` until the end of the scope.
#define MRT_HOLD(mutex)                                                                            \
  SD_CLEANUP(mrt_unlock_variable) pthread_mutex_t *held_mutex = mrt_lock_and_return(mutex)

static inline pthread_mutex_t *mrt_lock_and_return(pthread_mutex_t *mutex) {
  pthread_mutex_lock(mutex);
  return mutex;
}

static inline void mrt_unlock_variable(pthread_mutex_t **mutex) { pthread_mutex_unlock(*mutex); }
