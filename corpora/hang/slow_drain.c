/* The parent waits for a child that has filled its pipe, while a thread of the parent reads a
 * little now and then. */
#include "cases.h"

static int output[2];
static char block[1 << 17];

STEP void *drain(void *unused) {
  for (double end = now() + LULL_S; now() < end; usleep(50000)) get(output[0]);
  while (read(output[0], block, sizeof block) > 0) continue;
  return unused;
}

int main(void) {
  MUST(pipe(output) == 0);
  pid_t child = IN_CHILD(MUST(write(output[1], block, sizeof block) > 0));
  close(output[1]);
  start(drain);
  return reap(child);
}
