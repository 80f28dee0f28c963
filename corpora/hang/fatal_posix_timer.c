#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

STEP void run_candidate(void) {
  timer_t timer;
  struct sigevent end = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  MUST(timer_create(CLOCK_MONOTONIC, &end, &timer) == 0);
  MUST(timer_settime(timer, 0, &(struct itimerspec){.it_value = {LULL_S}}, NULL) == 0);
  pthread_mutex_lock(&lock);
  pthread_mutex_lock(&lock);
}

int main(void) { return !reap(IN_CHILD(run_candidate())); }
