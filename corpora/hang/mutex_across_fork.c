/* A child is forked while another thread holds the log's mutex. */
#include "cases.h"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;

STEP void *flush_log(void *unused) {
  pthread_mutex_lock(&log_lock);
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  pthread_mutex_unlock(&log_lock);
  return heartbeat(unused);
}

STEP void log_line(void) { pthread_mutex_lock(&log_lock); }

int main(void) {
  pthread_barrier_init(&step, NULL, 2);
  start(flush_log);
  pthread_barrier_wait(&step);
  pid_t child = IN_CHILD(log_line());
  pthread_barrier_wait(&step);
  return reap(child);
}
