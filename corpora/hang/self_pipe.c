/* The parent polls a pipe that only its own SIGCHLD handler writes. */
#include "cases.h"

static int wake[2];

static void on_child(int number) {
  (void)number;
  put(wake[1]);
}

int main(void) {
  MUST(pipe(wake) == 0);
  signal(SIGCHLD, on_child);
  pid_t child = IN_CHILD(close(wake[1]); usleep(LULL_US));
  get(wake[0]);
  return reap(child);
}
