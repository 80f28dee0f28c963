// Two threads take two locks in opposite orders, once each.
#include "race.h"

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER, device = PTHREAD_MUTEX_INITIALIZER;

static void take_both(pthread_mutex_t *first, pthread_mutex_t *second) {
  pthread_mutex_lock(first);
  pthread_mutex_lock(second);
  pthread_mutex_unlock(second);
  pthread_mutex_unlock(first);
}

static void *evict(void *unused) {
  if (fixed) take_both(&cache, &device);
  else take_both(&device, &cache);
  return NULL;
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  take_both(&cache, &device);
  pthread_t evictor = start(evict);
  take_both(&cache, &device);
  pthread_join(evictor, NULL);
}
