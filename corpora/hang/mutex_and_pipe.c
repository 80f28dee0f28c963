/* A thread fills a pipe while holding the mutex that the pipe's reader needs. */
#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int log_pipe[2];

STEP void *drain_log(void *unused) {
  pthread_mutex_lock(&lock);
  get(log_pipe[0]);
  return unused;
}

STEP void send_log(void) {
  pthread_mutex_lock(&lock);
  start(drain_log);
  for (;;) put(log_pipe[1]);
}

int main(void) {
  MUST(pipe(log_pipe) == 0);
  send_log();
}
