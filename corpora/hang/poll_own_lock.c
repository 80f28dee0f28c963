/* A process polls for a file lock that it holds through another descriptor. */
#include "cases.h"

STEP void open_cache(void) {
  for (;; usleep(20000)) {
    int fd = open("cache.lock", O_RDWR | O_CREAT, 0600);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) return;
    close(fd);
  }
}

int main(void) {
  open_cache();
  open_cache();
}
