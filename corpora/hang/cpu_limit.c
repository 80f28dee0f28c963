/* A candidate spins until it has used the CPU time that it is allowed. */
#include "cases.h"

#include <sys/resource.h>
static volatile int never;

int main(void) {
  int status = 0;
  waitpid(IN_CHILD(setrlimit(RLIMIT_CPU, &(struct rlimit){1, 1}); while (!never) continue), &status,
          0);
  return !WIFSIGNALED(status);
}
