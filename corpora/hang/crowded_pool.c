/* The last of a hundred workers on one pair of pipes is stopped. */
#include "cases.h"

STEP void gather(int results) { get(results); }

int main(void) {
  int tasks[2], results[2];
  MUST(pipe(tasks) == 0 && pipe(results) == 0);
  for (int i = 0; i < 99; i++) IN_CHILD(get(tasks[0]));
  IN_CHILD(raise(SIGSTOP); put(results[1]));
  gather(results[0]);
}
