/* The parent busy-waits on shared memory that its sleeping child will write. */
#include "cases.h"

int main(void) {
  volatile int *flag = shared(sizeof *flag);
  pid_t child = IN_CHILD(usleep(LULL_US); *flag = 1);
  while (!*flag) continue;
  return reap(child);
}
