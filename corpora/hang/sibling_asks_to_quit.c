#include "cases.h"

static sem_t quit;

static void on_signal(int number) { sem_post(&quit); }

STEP void await_quit(void) {
  signal(SIGTERM, on_signal);
  while (sem_wait(&quit) != 0) continue;
}

int main(void) {
  sem_init(&quit, 0, 0);
  pid_t worker = IN_CHILD(await_quit());
  pid_t manager = IN_CHILD((usleep(LULL_US), kill(worker, SIGTERM)));
  return reap(worker) + reap(manager);
}
