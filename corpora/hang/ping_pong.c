/* Two processes exchange bytes so fast that both are nearly always seen blocked. */
#include "cases.h"

int main(void) {
  int link[2];
  MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, link) == 0);
  pid_t child = IN_CHILD(close(link[0]); while (get(link[1])) put(link[1]));
  close(link[1]);
  for (double end = now() + LULL_US / 1e6; now() < end; get(link[0])) put(link[0]);
  close(link[0]);
  return reap(child);
}
