/* The only thread yields until the clock, read in whole seconds, passes a mark. */
#include "cases.h"

int main(void) {
  for (time_t end = time(NULL) + LULL_S + 1; time(NULL) < end;) sched_yield();
}
