#include "cases.h"

static sem_t submitted;
static int completed[2];

STEP void *run_device(void *unused) {
  while (sem_wait(&submitted) == 0) put(completed[1]);
  return unused;
}

STEP void launch(void) {
  sem_post(&submitted);
  get(completed[0]);
}

int main(void) {
  MUST(sem_init(&submitted, 0, 0) == 0 && pipe(completed) == 0);
  start(run_device);
  launch();
  return reap(IN_CHILD(launch()));
}
