#include "cases.h"

static sem_t quit;

static void on_signal(int number) { sem_post(&quit); }

STEP void await_quit(int number) {
  signal(number, on_signal);
  pid_t child = IN_CHILD((usleep(LULL_US), kill(getppid(), number)));
  while (sem_wait(&quit) != 0) continue;
  signal(number, SIG_DFL);
  MUST(reap(child) == 0);
}

int main(void) {
  sem_init(&quit, 0, 0);
  pid_t other = IN_CHILD(await_quit(SIGINT));
  await_quit(SIGTERM);
  return reap(other);
}
