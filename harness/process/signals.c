#include "process/signals.h"

#include <pthread.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

static sigset_t ignored_at_start, blocked_at_start;

// glibc hides these two from sigaction, and takes one for itself when a thread is made.
enum { FIRST_HIDDEN = 32, HIDDEN_COUNT = 2 };
static uint64_t hidden_actions[HIDDEN_COUNT][8];

__attribute__((constructor)) static void remember(void) {
  sigprocmask(SIG_SETMASK, NULL, &blocked_at_start);
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
      sigaddset(&ignored_at_start, number);
  }
  for (int i = 0; i < HIDDEN_COUNT; i++)
    syscall(SYS_rt_sigaction, FIRST_HIDDEN + i, NULL, hidden_actions[i], NSIG / 8);
  // While it is ignored, no child of ours can be waited for.
  if (sd_signal_was_ignored(SIGCHLD)) signal(SIGCHLD, SIG_DFL);
}

bool sd_signal_was_ignored(int number) { return sigismember(&ignored_at_start, number) == 1; }

void sd_signals_restore(void) {
  for (int number = 1; number < NSIG; number++)
    signal(number, sd_signal_was_ignored(number) ? SIG_IGN : SIG_DFL);
  for (int i = 0; i < HIDDEN_COUNT; i++)
    syscall(SYS_rt_sigaction, FIRST_HIDDEN + i, hidden_actions[i], NULL, NSIG / 8);
  sigprocmask(SIG_SETMASK, &blocked_at_start, NULL);
}

bool sd_signal_is_forwarded(int number) {
  switch (number) {
  case SIGKILL: // these cannot be caught,
  case SIGSTOP:
  case SIGTSTP: // these stop and continue us with our group,
  case SIGTTIN:
  case SIGTTOU:
  case SIGCONT:
  case SIGCHLD: // and these are about us
  case SIGSEGV:
  case SIGBUS:
  case SIGFPE:
  case SIGILL: return false;
  default: return number < FIRST_HIDDEN || number >= SIGRTMIN;
  }
}

sigset_t sd_signals_block(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  return before;
}

void sd_signals_unblock(const sigset_t *before) { pthread_sigmask(SIG_SETMASK, before, NULL); }
