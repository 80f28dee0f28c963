/* The server is stopped, and its client waits for an answer. */
#include "cases.h"

STEP void ask(int fd) {
  put(fd);
  get(fd);
}

int main(void) {
  struct sockaddr_in address;
  int listener = listen_locally(&address);
  IN_CHILD(int session = accept(listener, NULL, NULL); raise(SIGSTOP); put(session));
  close(listener);
  ask(dial(&address));
}
