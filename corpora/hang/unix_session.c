/* A worker keeps its session on a Unix server while it waits for a job, so the driver is never
 * served. */
#include "cases.h"

#include <sys/un.h>
static struct sockaddr_un address = {AF_UNIX, "device"};

STEP void serve(int listener) {
  for (;;) {
    int session = accept(listener, NULL, NULL);
    while (get(session)) put(session);
    close(session);
  }
}

STEP void request(void) {
  int session = socket(AF_UNIX, SOCK_STREAM, 0);
  MUST(connect(session, (struct sockaddr *)&address, sizeof address) == 0);
  put(session);
  get(session);
}

int main(void) {
  int listener = socket(AF_UNIX, SOCK_STREAM, 0), jobs[2];
  MUST(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
       listen(listener, 4) == 0);
  IN_CHILD(serve(listener));
  close(listener);
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, jobs) == 0);
  IN_CHILD(close(jobs[0]); request(); put(jobs[1]); get(jobs[1]));
  close(jobs[1]);
  get(jobs[0]);
  request();
}
