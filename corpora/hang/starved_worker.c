/* A worker that has been woken gets almost no CPU, since it is of idle priority beside a busy
 * process. */
#include "cases.h"

static int ping[2], pong[2];

STEP void echo(void) {
  sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
  close(ping[1]);
  while (get(ping[0])) put(pong[1]);
}

int main(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  double end = now() + LULL_US / 1e6;
  pid_t hog = IN_CHILD(while (now() < end) continue);
  MUST(pipe(ping) == 0 && pipe(pong) == 0);
  pid_t worker = IN_CHILD(echo());
  for (; now() < end; get(pong[0])) put(ping[1]);
  close(ping[1]);
  return reap(worker) + reap(hog);
}
