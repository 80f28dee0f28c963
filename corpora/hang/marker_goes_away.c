/* The parent polls for a marker file that its slow child removes, and is traced meanwhile. */
#include "cases.h"

int main(void) {
  MUST(mkdir("building", 0700) == 0);
  pid_t builder = IN_CHILD(usleep(LULL_US); rmdir("building"));
  while (mkdir("building", 0700) != 0) MUST(usleep(20000) == 0);
  return reap(builder);
}
