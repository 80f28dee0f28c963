/* The parent yields until a child that has exited sets a shared flag. */
#include "cases.h"

STEP void await_flag(volatile int *flag) {
  while (!*flag) sched_yield();
}

int main(void) {
  int *flag = shared(sizeof *flag);
  IN_CHILD(_exit(1));
  await_flag(flag);
}
