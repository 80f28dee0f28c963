/* The pipe's first writer has exited, and the orphan that it left answers later. */
#include "cases.h"

int main(void) {
  int out[2];
  MUST(pipe(out) == 0);
  reap(IN_CHILD(IN_CHILD(usleep(LULL_US); put(out[1]))));
  close(out[1]);
  return !get(out[0]);
}
