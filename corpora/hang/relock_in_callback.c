/* A callback takes the mutex that its caller holds, in a build without optimisation. */
#include "cases.h"

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER;

STEP void on_evict(void) { pthread_mutex_lock(&cache); }

STEP void insert(void (*callback)(void)) {
  pthread_mutex_lock(&cache);
  callback();
}

int main(void) { insert(on_evict); }
