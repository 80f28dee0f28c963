/* The child that should raise an eventfd exits first, and an idle sibling shares it. */
#include "cases.h"

STEP void await_done(int event) {
  eventfd_t count;
  eventfd_read(event, &count);
}

int main(void) {
  int event = eventfd(0, 0), commands[2];
  MUST(pipe(commands) == 0);
  IN_CHILD(get(commands[0]));
  IN_CHILD(_exit(1));
  await_done(event);
}
