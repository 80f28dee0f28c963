/* The parent waits for whichever ends first, a timer child or a stuck worker. */
#include "cases.h"

static sem_t never;

int main(void) {
  MUST(sem_init(&never, 0, 0) == 0);
  IN_CHILD(sleep(LULL_S));
  pid_t worker = IN_CHILD(sem_wait(&never));
  wait(NULL);
  dismiss(worker);
}
