/* A consumer waits on a condition while it holds the outer mutex that the producer needs. */
#include "cases.h"

static pthread_mutex_t outer = PTHREAD_MUTEX_INITIALIZER, inner = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t filled = PTHREAD_COND_INITIALIZER;

STEP void *produce(void *unused) {
  pthread_mutex_lock(&outer);
  pthread_cond_signal(&filled);
  return unused;
}

STEP void consume(void) {
  pthread_mutex_lock(&outer);
  start(produce);
  pthread_mutex_lock(&inner);
  pthread_cond_wait(&filled, &inner);
}

int main(void) { consume(); }
