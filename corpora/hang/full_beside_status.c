#include "cases.h"

static int ends[2];
static char message[1 << 20];

STEP void *upload(void *unused) { return write(ends[0], message, sizeof message) ? unused : NULL; }
STEP void *download(void *unused) {
  return write(ends[1], message, sizeof message) ? unused : NULL;
}

int main(void) {
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  start(upload);
  start(download);
  heartbeat(NULL);
}
