/* A signal handler takes the mutex that the interrupted code holds. */
#include "cases.h"

static pthread_mutex_t stats = PTHREAD_MUTEX_INITIALIZER;

STEP void on_report(int number) {
  pthread_mutex_lock(&stats);
  exit(number);
}

STEP void update(void) {
  pthread_mutex_lock(&stats);
  raise(SIGUSR1);
  pthread_mutex_unlock(&stats);
}

int main(void) {
  signal(SIGUSR1, on_report);
  update();
}
