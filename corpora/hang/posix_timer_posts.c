/* A POSIX timer's handler posts the semaphore that the only thread waits on. */
#include "cases.h"

static sem_t expired;

static void on_timer(int number) {
  (void)number;
  sem_post(&expired);
}

int main(void) {
  timer_t timer;
  sem_init(&expired, 0, 0);
  signal(SIGINT, on_timer);
  timer_create(CLOCK_MONOTONIC,
               &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGINT}, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value = {LULL_S, 0}}, NULL);
  while (sem_wait(&expired) != 0) continue;
}
