/* A candidate deadlocks, and an alarm interrupts the parent's wait for it. */
#include "cases.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void on_alarm(int number) { (void)number; }

int main(void) {
  pid_t candidate = IN_CHILD(pthread_mutex_lock(&lock); pthread_mutex_lock(&lock));
  MUST(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL) == 0);
  alarm(LULL_S);
  waitpid(candidate, NULL, 0);
  dismiss(candidate);
}
