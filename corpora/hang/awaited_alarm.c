/* The only thread takes a blocked SIGALRM through sigwait. */
#include "cases.h"

int main(void) {
  sigset_t set;
  int number = 0;
  sigemptyset(&set);
  sigaddset(&set, SIGALRM);
  sigprocmask(SIG_BLOCK, &set, NULL);
  alarm(LULL_S);
  return sigwait(&set, &number);
}
