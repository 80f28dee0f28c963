/* Two threads on one CPU busy-wait for their turn, so that each looks stuck when seen alone. */
#include "cases.h"

static _Atomic int turn, seats, finished;

STEP void *play(void *unused) {
  for (int seat = seats++; !finished; turn = !seat)
    while (turn != seat && !finished) continue;
  return unused;
}

int main(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  pid_t child = IN_CHILD(sched_setaffinity(0, sizeof one, &one); start(play); play(NULL));
  usleep(LULL_US);
  MUST(waitpid(child, NULL, WNOHANG) == 0);
  dismiss(child);
}
