/* A candidate deadlocks, and the tuner kills it before the stall time. */
#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int main(void) {
  for (int trial = 0; trial < 4; trial++) {
    pid_t child = IN_CHILD(pthread_mutex_lock(&lock); pthread_mutex_lock(&lock));
    usleep(700000);
    dismiss(child);
  }
}
