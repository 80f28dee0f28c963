/* A lost wake-up beside a heartbeat, which could be the waker for all that can be seen. */
#include "cases.h"

static sem_t result;

STEP void take_result(void) { sem_wait(&result); }

int main(void) {
  sem_init(&result, 0, 0);
  start(heartbeat);
  take_result();
}
