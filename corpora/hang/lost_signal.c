/* The signal comes before the pause. */
#include "cases.h"

static void on_go(int number) { (void)number; }

STEP void await_go(void) { pause(); }

int main(void) {
  signal(SIGUSR1, on_go);
  reap(IN_CHILD(kill(getppid(), SIGUSR1)));
  await_go();
}
