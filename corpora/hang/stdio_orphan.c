/* A thread exits with the standard output locked. */
#include "cases.h"

STEP void *print_header(void *unused) {
  flockfile(stdout);
  return unused;
}

STEP void report(void) { puts("done"); }

int main(void) {
  pthread_join(start(print_header), NULL);
  report();
}
