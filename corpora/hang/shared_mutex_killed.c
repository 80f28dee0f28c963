/* A worker is killed while it holds a process-shared mutex. */
#include "cases.h"

static pthread_mutex_t *lock;

STEP void read_results(void) { pthread_mutex_lock(lock); }

int main(void) {
  pthread_mutexattr_t kind;
  lock = shared(sizeof *lock);
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(lock, &kind);
  reap(IN_CHILD(pthread_mutex_lock(lock); usleep(500000); raise(SIGKILL)));
  read_results();
}
