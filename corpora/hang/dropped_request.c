/* An event loop reads a request, drops it and goes back to waiting for anything. */
#include "cases.h"

STEP void serve(int listener) {
  struct pollfd set[] = {{listener, POLLIN, 0}, {accept(listener, NULL, NULL), POLLIN, 0}};
  while (poll(set, 2, -1) > 0 && get(set[1].fd)) continue;
}

STEP void ask(int fd) {
  put(fd);
  get(fd);
}

int main(void) {
  struct sockaddr_in address;
  int listener = listen_locally(&address);
  IN_CHILD(serve(listener));
  close(listener);
  ask(dial(&address));
}
