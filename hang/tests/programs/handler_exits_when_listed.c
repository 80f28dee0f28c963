// A forking server's handler exits while its descriptors are being read. With an argument the
// server closes its own copy of the connection, as it should.
#include <sys/inotify.h>

#include "../../../corpora/hang/cases.h"

enum { SESSION_FD = 900 }; // the last of many, so that it is not reached in time

STEP void handle(void) {
  int events = inotify_init();
  MUST(inotify_add_watch(events, "/proc/self/fd", IN_CLOSE_NOWRITE) >= 0);
  while (dup(events) < SESSION_FD - 1) continue;
  put(SESSION_FD);
  char event[256];
  MUST(read(events, event, sizeof event) > 0);
  usleep(300);
}

STEP void serve(int listener, int closes) {
  int session = accept(listener, NULL, NULL);
  dup2(session, SESSION_FD);
  close(session);
  reap(IN_CHILD(handle()));
  if (closes) close(SESSION_FD);
  else accept(listener, NULL, NULL);
}

int main(int argc, char **argv) {
  struct sockaddr_in address;
  int listener = listen_locally(&address);
  IN_CHILD(serve(listener, argc > 1));
  close(listener);
  int server = dial(&address);
  while (get(server)) continue;
}
