/* A builder has exited, and a standby that waits for commands keeps its output open. */
#include "cases.h"

STEP void stand_by(int commands) {
  while (get(commands)) continue;
}

STEP void collect(int output) {
  while (get(output)) continue;
}

int main(void) {
  int output[2], commands[2];
  MUST(pipe(output) == 0 && pipe(commands) == 0);
  IN_CHILD(close(commands[1]); stand_by(commands[0]));
  reap(IN_CHILD(put(output[1])));
  close(output[1]);
  collect(output[0]);
}
