// Until its child ends, the parent is in uninterruptible sleep, as it would be in a driver.
#include <sched.h>
#include <signal.h>
#include <unistd.h>

static int nap(void *unused) { return (int)sleep(600); }

int main(void) {
  static char stack[1 << 16];
  return clone(nap, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL) < 0;
}
