/* The forking thread holds a mutex, under an id that the child does not have, and unlocks it there
 * later. */
#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

STEP void *want_lock(void *unused) {
  pthread_mutex_lock(&lock);
  return unused;
}

int main(void) {
  pthread_mutex_lock(&lock);
  return reap(IN_CHILD(pthread_t thread = start(want_lock); usleep(LULL_US);
                       pthread_mutex_unlock(&lock); pthread_join(thread, NULL)));
}
