/* A sleeping child raises the eventfd that its parent reads. */
#include "cases.h"

int main(void) {
  int event = eventfd(0, 0);
  eventfd_t count;
  pid_t child = IN_CHILD(usleep(LULL_US); eventfd_write(event, 1));
  return eventfd_read(event, &count) + reap(child);
}
