#include "runtime/threads/thread.h"

#include <signal.h>
#include <string.h>

sd_status mrt_thread_start(pthread_t *thread, const char *name, void *(*run)(void *),
                           void *argument, sd_error *err) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT};
  sigset_t blocked;
  sigset_t previous;
  sigfillset(&blocked);
  for (size_t i = 0; i < SD_COUNT(faults); i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);
  int failure = pthread_create(thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  if (failure != 0)
    return sd_fail(err, SD_SYSTEM, "cannot start the thread %s: %s; check ulimit -u and -v", name,
                   strerror(failure));
  pthread_setname_np(*thread, name);
  return SD_OK;
}
