/* A forking server never closes its own copy of a connection, so the reply has no end. */
#include "cases.h"

STEP void serve(int listener) {
  for (;;) {
    int session = accept(listener, NULL, NULL);
    reap(IN_CHILD(put(session)));
  }
}

STEP void read_reply(int fd) {
  while (get(fd)) continue;
}

int main(void) {
  struct sockaddr_in address;
  int listener = listen_locally(&address);
  IN_CHILD(serve(listener));
  close(listener);
  read_reply(dial(&address));
}
