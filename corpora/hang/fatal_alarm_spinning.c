/* A candidate spins for ever, and is killed by the alarm that it set and does not catch. */
#include "cases.h"

static volatile int never;

int main(void) {
  int status = 0;
  waitpid(IN_CHILD(alarm(LULL_S); while (!never) continue), &status, 0);
  return !WIFSIGNALED(status) || WTERMSIG(status) != SIGALRM;
}
