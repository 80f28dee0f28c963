/* One thread prints under a mutex, and another takes that mutex with the stream locked. */
#include "cases.h"

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;

STEP void *print_table(void *unused) {
  flockfile(stdout);
  pthread_barrier_wait(&step);
  pthread_mutex_lock(&table);
  return unused;
}

STEP void log_error(void) {
  pthread_mutex_lock(&table);
  pthread_barrier_wait(&step);
  puts("failed");
}

int main(void) {
  pthread_barrier_init(&step, NULL, 2);
  start(print_table);
  log_error();
}
