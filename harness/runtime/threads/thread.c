#include "runtime/threads/thread.h"

#include <signal.h>
#include <string.h>

typedef struct errand {
  const char *name;
  void *(*run)(void *);
  void *argument;
} errand;

// A thread names itself with one system call; naming another goes through /proc.
static void *run_errand(void *argument) {
  errand mine = *(errand *)argument;
  free(argument);
  pthread_setname_np(pthread_self(), mine.name);
  return mine.run(mine.argument);
}

sd_status mrt_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument, sd_error *err) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
  errand *given = malloc(sizeof *given);
  if (!given) return sd_fail(err, SD_NO_MEMORY, "out of memory starting the thread %s", name);
  *given = (errand){name, run, argument};
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (size_t i = 0; i < SD_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  int failure = pthread_create(thread, NULL, run_errand, given);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (failure == 0) return SD_OK;
  free(given);
  return sd_fail(err, SD_SYSTEM, "cannot start the thread %s: %s\n  Check ulimit -u and ulimit -v",
                 name, strerror(failure));
}
