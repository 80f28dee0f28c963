/* A program's own futex looks like a mutex that the waiter owns, and a sleeper releases it. */
#include "cases.h"

#include <linux/futex.h>
#include <sys/syscall.h>
static struct {
  _Atomic int word;
  int count, last_user, users, rest[6];
} gate = {2, 0, 0, 1, {0}};

STEP void *open_gate(void *unused) {
  usleep(LULL_US);
  gate.word = 0;
  syscall(SYS_futex, &gate, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
  return unused;
}

int main(void) {
  gate.last_user = (int)syscall(SYS_gettid);
  start(open_gate);
  while (gate.word) syscall(SYS_futex, &gate, FUTEX_WAIT_PRIVATE, 2, NULL, NULL, 0);
}
