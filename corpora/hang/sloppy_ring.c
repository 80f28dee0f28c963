/* Parent and child each read first, and neither has closed any end of either pipe. */
#include "cases.h"

STEP void exchange(int from, int to) {
  get(from);
  put(to);
}

int main(void) {
  int down[2], up[2];
  MUST(pipe(down) == 0 && pipe(up) == 0);
  IN_CHILD(exchange(down[0], up[1]));
  exchange(up[0], down[1]);
}
