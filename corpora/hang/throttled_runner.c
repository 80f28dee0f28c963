/* A thread stops the runner that the main thread waits for, and continues it later. */
#include "cases.h"

static pid_t runner;

STEP void *throttle(void *unused) {
  usleep(LULL_US);
  kill(runner, SIGCONT);
  return unused;
}

int main(void) {
  runner = IN_CHILD(raise(SIGSTOP));
  waitpid(runner, NULL, WUNTRACED);
  start(throttle);
  return reap(runner);
}
