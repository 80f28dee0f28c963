/* Two threads of one process each wait for the other's first message, on two pipes. */
#include "cases.h"

static int down[2], up[2];

STEP void exchange(int from, int to) {
  get(from);
  put(to);
}

STEP void *other(void *unused) {
  exchange(down[0], up[1]);
  return unused;
}

int main(void) {
  MUST(pipe(down) == 0 && pipe(up) == 0);
  start(other);
  exchange(up[0], down[1]);
}
