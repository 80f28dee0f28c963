/* A stuck spare worker is left behind, while the parent waits for one slow trial after another. */
#include "cases.h"

int main(void) {
  int jobs[2];
  MUST(pipe(jobs) == 0);
  pid_t spare = IN_CHILD(while (get(jobs[0])) continue);
  close(jobs[1]);
  for (int trial = 0; trial < 2; trial++) reap(IN_CHILD(usleep(LULL_US / 2)));
  dismiss(spare);
}
