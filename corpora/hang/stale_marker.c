/* A builder is killed with its marker file in place, and the next build polls for that to go. */
#include "cases.h"

STEP void take_marker(void) {
  while (open("building", O_CREAT | O_EXCL, 0600) < 0) usleep(20000);
}

int main(void) {
  reap(IN_CHILD(take_marker(); raise(SIGKILL)));
  take_marker();
}
