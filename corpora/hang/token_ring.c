/* Three children in a ring of pipes each wait for the token, in select, poll and epoll. */
#include "cases.h"

STEP void pass_token(int seat, int from) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(from, &set);
  struct epoll_event event = {.events = EPOLLIN};
  int epoll = epoll_create1(0);
  epoll_ctl(epoll, EPOLL_CTL_ADD, from, &event);
  if (seat == 0) select(from + 1, &set, NULL, NULL, NULL);
  else if (seat == 1) poll(&(struct pollfd){from, POLLIN, 0}, 1, -1);
  else epoll_wait(epoll, &event, 1, -1);
}

static void close_all_but(int pipes[3][2], int seat) {
  for (int i = 0; i < 3; i++) {
    if (i != seat) close(pipes[i][0]);
    if (seat < 0 || i != (seat + 1) % 3) close(pipes[i][1]);
  }
}

int main(void) {
  int pipes[3][2];
  for (int i = 0; i < 3; i++) MUST(pipe(pipes[i]) == 0);
  for (int seat = 0; seat < 3; seat++)
    IN_CHILD(close_all_but(pipes, seat); pass_token(seat, pipes[seat][0]));
  close_all_but(pipes, -1);
  wait(NULL);
}
