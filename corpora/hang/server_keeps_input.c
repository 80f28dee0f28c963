#include "cases.h"

STEP void filter(int input) {
  while (get(input)) continue;
}

STEP void stand_by(void) {
  struct sockaddr_in address;
  accept(listen_locally(&address), NULL, NULL);
}

int main(void) {
  int input[2];
  MUST(pipe(input) == 0);
  pid_t child = IN_CHILD((close(input[1]), filter(input[0])));
  close(input[0]);
  IN_CHILD(stand_by());
  put(input[1]);
  close(input[1]);
  return reap(child);
}
