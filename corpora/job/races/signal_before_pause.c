// The child's signal may come between the test of the flag and the wait for it.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "race.h"

static volatile sig_atomic_t ready;
static void on_ready(int number) { ready = 1; }

int main(int argc, char **argv) {
  fixed = argc > 1;
  sigset_t wanted, before;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  signal(SIGUSR1, on_ready);
  if (fixed) sigprocmask(SIG_BLOCK, &wanted, &before);
  if (fork() == 0) {
    compute(2000);
    kill(getppid(), SIGUSR1);
    _exit(0);
  }
  while (!ready) fixed ? sigsuspend(&before) : pause();
  wait(NULL);
}
