/* Both ends of a TCP connection write without end, and the server still listens in another thread.
 */
#include "cases.h"

static int listener;

STEP void send_all(int fd) {
  static char block[1 << 16];
  while (write(fd, block, sizeof block) > 0) continue;
}

STEP void *accept_more(void *unused) {
  accept(listener, NULL, NULL);
  return unused;
}

STEP void serve(void) {
  int connection = accept(listener, NULL, NULL);
  start(accept_more);
  send_all(connection);
}

int main(void) {
  struct sockaddr_in address;
  listener = listen_locally(&address);
  IN_CHILD(serve());
  close(listener);
  send_all(dial(&address));
}
