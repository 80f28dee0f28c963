#include "cases.h"

STEP void filter(int input) {
  while (get(input)) continue;
}

STEP void stand_by(void) {
  sem_t *job = shared(sizeof *job);
  sem_init(job, 1, 0);
  sem_wait(job);
}

int main(void) {
  int input[2];
  MUST(pipe(input) == 0);
  pid_t child = IN_CHILD((close(input[1]), filter(input[0])));
  close(input[0]);
  IN_CHILD(stand_by());
  put(input[1]);
  close(input[1]);
  return reap(child);
}
