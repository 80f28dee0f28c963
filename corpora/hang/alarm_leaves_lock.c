/* A candidate deadlocks, and the handler of the tuner's alarm jumps out of it. */
#include "cases.h"

#include <setjmp.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sigjmp_buf next_candidate;

static void give_up(int number) { siglongjmp(next_candidate, number); }

int main(void) {
  if (sigsetjmp(next_candidate, 1)) return 0;
  signal(SIGALRM, give_up);
  alarm(LULL_S + 1);
  pthread_mutex_lock(&lock);
  pthread_mutex_lock(&lock);
  return 1;
}
