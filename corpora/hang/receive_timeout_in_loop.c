/* The parent gives up on a silent socket after its third SO_RCVTIMEO, and none may be cut short. */
#include "cases.h"

int main(void) {
  int link[2];
  char byte;
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
  pid_t child = IN_CHILD(close(link[0]); get(link[1]));
  close(link[1]);
  setsockopt(link[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){1, 0}, sizeof(struct timeval));
  for (int i = 0; i < LULL_S; i++) MUST(recv(link[0], &byte, 1, 0) < 0 && errno == EAGAIN);
  close(link[0]);
  return reap(child);
}
