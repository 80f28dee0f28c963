/* The parent never closes its own copy of the write end. */
#include "cases.h"

STEP void read_to_end(int fd) {
  while (get(fd)) continue;
}

int main(void) {
  int out[2];
  MUST(pipe(out) == 0);
  IN_CHILD(put(out[1]));
  read_to_end(out[0]);
}
