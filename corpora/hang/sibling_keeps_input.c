/* The second worker inherited the first one's input, so closing it does not stop the first. */
#include "cases.h"

STEP void work(int jobs[2]) {
  close(jobs[1]);
  while (get(jobs[0])) continue;
}

STEP void stop_worker(pid_t worker, int jobs) {
  close(jobs);
  reap(worker);
}

int main(void) {
  int jobs[2][2];
  pid_t workers[2];
  for (int i = 0; i < 2; i++) {
    MUST(pipe(jobs[i]) == 0);
    workers[i] = IN_CHILD(work(jobs[i]));
    close(jobs[i][0]);
  }
  stop_worker(workers[0], jobs[0][1]);
}
