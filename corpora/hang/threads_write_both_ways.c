/* Two threads of one process each fill the socket that the other would read. */
#include "cases.h"

static int ends[2];

STEP void send_all(int fd) {
  static char message[8 << 20];
  MUST(write(fd, message, sizeof message) > 0);
}

STEP void *other(void *unused) {
  send_all(ends[1]);
  return unused;
}

int main(void) {
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  start(other);
  send_all(ends[0]);
}
