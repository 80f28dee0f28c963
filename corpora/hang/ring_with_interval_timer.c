/* A deadlocked thread is interrupted twenty times a second by a timer's handler. */
#include "cases.h"

#include <sys/time.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void on_tick(int number) { (void)number; }

STEP void take_twice(void) {
  pthread_mutex_lock(&lock);
  pthread_mutex_lock(&lock);
}

int main(void) {
  signal(SIGALRM, on_tick);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 50000}, {0, 50000}}, NULL);
  take_twice();
}
