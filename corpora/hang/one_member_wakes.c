/* A poll set has one member that is stuck in a ring with the poller, and one that will answer. */
#include "cases.h"

int main(void) {
  int idle[2], slow[2];
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, idle) == 0);
  pid_t first = IN_CHILD(close(idle[0]); get(idle[1]));
  close(idle[1]);
  MUST(pipe(slow) == 0);
  pid_t second = IN_CHILD(close(idle[0]); usleep(LULL_US));
  close(slow[1]);
  poll((struct pollfd[]){{idle[0], POLLIN, 0}, {slow[0], POLLIN, 0}}, 2, -1);
  close(idle[0]);
  return reap(first) + reap(second);
}
