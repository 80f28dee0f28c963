/* A candidate deadlocks, and is killed by the alarm that it set and does not catch. */
#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int main(void) {
  int status = 0;
  waitpid(IN_CHILD(alarm(LULL_S); pthread_mutex_lock(&lock); pthread_mutex_lock(&lock)), &status,
          0);
  return !WIFSIGNALED(status) || WTERMSIG(status) != SIGALRM;
}
