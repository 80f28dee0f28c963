// After much harmless locking, one flush takes two locks in the wrong order, while a reporter takes
// them in the right one.
#include "race.h"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER, table = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t counter = PTHREAD_MUTEX_INITIALIZER;

static void count(int times) {
  for (int i = 0; i < times; i++) {
    pthread_mutex_lock(&counter);
    pthread_mutex_unlock(&counter);
  }
}

static void take_both(pthread_mutex_t *first, pthread_mutex_t *second) {
  pthread_mutex_lock(first);
  pthread_mutex_lock(second);
  pthread_mutex_unlock(second);
  pthread_mutex_unlock(first);
}

static void *report(void *unused) {
  count(10);
  take_both(&table, &log_lock);
  return NULL;
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  pthread_t reporter = start(report);
  count(300);
  take_both(fixed ? &table : &log_lock, fixed ? &log_lock : &table);
  pthread_join(reporter, NULL);
}
