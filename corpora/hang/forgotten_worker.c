/* A worker that can never see end-of-file is left behind, while the job goes on and finishes. */
#include "cases.h"

int main(void) {
  int jobs[2];
  MUST(pipe(jobs) == 0);
  pid_t worker = IN_CHILD(while (get(jobs[0])) continue);
  close(jobs[1]);
  for (double end = now() + LULL_US / 1e6; now() < end;) continue;
  dismiss(worker);
}
