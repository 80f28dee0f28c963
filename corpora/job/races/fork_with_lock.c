// A thread logs while another forks, and the child logs too.
#include <sys/wait.h>
#include <unistd.h>

#include "race.h"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER, file_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_log(void) { pthread_mutex_lock(&log_lock); }
static void unlock_log(void) { pthread_mutex_unlock(&log_lock); }

static void *log_line(void *unused) {
  lock_log();
  pthread_mutex_lock(&file_lock);
  pthread_mutex_unlock(&file_lock);
  unlock_log();
  return NULL;
}

int main(int argc, char **argv) {
  fixed = argc > 1;
  if (fixed) pthread_atfork(lock_log, unlock_log, unlock_log);
  pthread_t logger = start(log_line);
  compute(2000);
  if (fork() == 0) {
    log_line(NULL);
    _exit(0);
  }
  wait(NULL);
  pthread_join(logger, NULL);
}
