#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void give_up(int number) { _exit(number); }

STEP void run_candidate(void) {
  signal(SIGALRM, give_up);
  alarm(LULL_S + 1);
  pthread_mutex_lock(&lock);
  pthread_mutex_lock(&lock);
}

int main(void) { return !reap(IN_CHILD(run_candidate())); }
