// Only a timeout tells the parent of a dead worker: after 1.5 s when it is healthy, else after
// hours.
#include "job.h"

static void work(int fd) {
  unlink("stale");
  answer(fd);
}

int main(int argc, char **argv) {
  int fd = start_worker(work, false);
  require(poll(&(struct pollfd){fd, POLLIN}, 1, argc > 1 ? 1500 : 10000000) == 1);
}
