/* The last of a hundred workers on one pair of pipes is slow. */
#include "cases.h"

int main(void) {
  int tasks[2], results[2];
  MUST(pipe(tasks) == 0 && pipe(results) == 0);
  for (int i = 0; i < 99; i++) IN_CHILD(close(tasks[1]); get(tasks[0]));
  IN_CHILD(usleep(LULL_US); put(results[1]));
  get(results[0]);
}
