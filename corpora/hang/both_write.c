/* Both ends of a Unix socket write a large message before either reads. */
#include "cases.h"

STEP void send_all(int fd) {
  static char message[8 << 20];
  MUST(write(fd, message, sizeof message) > 0);
}

int main(void) {
  int link[2];
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
  IN_CHILD(close(link[0]); send_all(link[1]));
  close(link[1]);
  send_all(link[0]);
}
