#include "cases.h"

STEP void stand_by(void) {
  sem_t never;
  sem_init(&never, 0, 0);
  sem_wait(&never);
}

int main(void) {
  start(heartbeat);
  reap(IN_CHILD(IN_CHILD(stand_by())));
  return usleep(LULL_US);
}
