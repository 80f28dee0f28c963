/* A builder takes an flock, starts a helper and exits; the idle helper keeps the lock. */
#include "cases.h"

static char path[32];

STEP void open_store(void) { MUST(flock(open(path, O_RDWR), LOCK_EX) == 0); }

int main(void) {
  close(temporary_file(path));
  reap(IN_CHILD(open_store(); IN_CHILD(pause())));
  open_store();
}
