/* The parent polls for a file lock whose holder sleeps for an hour. */
#include "cases.h"

STEP void open_cache(void) {
  int fd = open("cache.lock", O_RDWR | O_CREAT, 0600);
  while (lockf(fd, F_TLOCK, 0) != 0) usleep(20000);
}

STEP void hold_cache(int ready) {
  open_cache();
  put(ready);
  MUST(sleep(3600) == 0);
}

int main(void) {
  int ready[2];
  MUST(pipe(ready) == 0);
  IN_CHILD(hold_cache(ready[1]));
  get(ready[0]);
  open_cache();
}
