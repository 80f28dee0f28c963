/* A large pipe write and an epoll_wait, both of which a ptrace stop would spoil, must come back
 * whole. */
#include "cases.h"

static int bulk[2], late[2];
static char block[1 << 20];

STEP void *write_bulk(void *unused) {
  MUST(write(bulk[1], block, sizeof block) == sizeof block);
  close(bulk[1]);
  return unused;
}

STEP void *drain_later(void *unused) {
  static char sink[1 << 16];
  usleep(LULL_US);
  while (read(bulk[0], sink, sizeof sink) > 0) continue;
  put(late[1]);
  return unused;
}

int main(void) {
  struct epoll_event event = {.events = EPOLLIN};
  int epoll = epoll_create1(0);
  MUST(pipe(bulk) == 0 && pipe(late) == 0);
  epoll_ctl(epoll, EPOLL_CTL_ADD, late[0], &event);
  start(write_bulk);
  start(drain_later);
  return epoll_wait(epoll, &event, 1, -1) != 1;
}
