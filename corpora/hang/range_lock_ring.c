/* Two processes take OFD locks on two bytes of a file in opposite orders. */
#include "cases.h"

static char path[32];

STEP void lock_both(int first, int link) {
  int fd = open(path, O_RDWR);
  struct flock range = {.l_type = F_WRLCK, .l_start = first, .l_len = 1};
  MUST(fcntl(fd, F_OFD_SETLKW, &range) == 0);
  put(link);
  get(link);
  range.l_start = !first;
  fcntl(fd, F_OFD_SETLKW, &range);
}

int main(void) {
  int link[2];
  close(temporary_file(path));
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
  IN_CHILD(lock_both(1, link[1]));
  lock_both(0, link[0]);
}
