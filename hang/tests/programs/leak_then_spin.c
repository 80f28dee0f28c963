// Loses 64 KiB in each trial, and then waits for a flag that nobody sets.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int is_done;
static void *volatile latest;

__attribute__((noinline)) static void await_flag(void) {
  while (!is_done) continue;
}

int main(void) {
  enum { TRIALS = 60, LOST_BYTES = 1 << 16 };
  for (int trial = 0; trial < TRIALS; trial++) {
    latest = calloc(1, LOST_BYTES);
    printf("trial %d\n", trial);
    fflush(stdout);
    usleep(3000);
  }
  await_flag();
}
