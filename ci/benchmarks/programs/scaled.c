// scaled TRIALS BLOCKS WORKERS: loses 48 bytes a trial, while it and each idle worker hold BLOCKS.
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile latest;

static void hold_blocks(long count) {
  for (long i = 0; i < count; i++) latest = malloc(32);
}

int main(int argc, char **argv) {
  int lifeline[2];
  if (argc != 4 || pipe(lifeline) != 0) return 2;
  long trials = strtol(argv[1], NULL, 10), blocks = strtol(argv[2], NULL, 10);
  for (long workers = strtol(argv[3], NULL, 10); workers > 0; workers--) {
    if (fork() != 0) continue;
    char byte;
    close(lifeline[1]);
    hold_blocks(blocks);
    _exit((int)read(lifeline[0], &byte, 1));
  }
  for (long trial = 1; trial <= trials; trial++) {
    if (trial == 5) hold_blocks(blocks);
    latest = malloc(48);
    printf("trial %ld done\n", trial);
  }
  close(lifeline[1]);
  while (wait(NULL) > 0) continue;
  return 0;
}
