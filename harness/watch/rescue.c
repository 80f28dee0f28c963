#include "watch/rescue.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/spawn.h"

enum { OUT_OF_MEMORY = -1, RESERVE_SIZE = 4 << 20 };

static _Thread_local sigjmp_buf *landing;
static _Thread_local bool takes_faults;
static sigset_t faults;
static pid_t owner;
static void *_Atomic reserve; // given up for the report when memory runs out

static void jump(int reason) {
  // A child that the function forked must not go on as this process.
  if (landing && getpid() == owner) siglongjmp(*landing, reason);
}

static void on_no_memory(void) { jump(OUT_OF_MEMORY); }

static void on_fault(int number) {
  jump(number);
  signal(number, SIG_DFL);
  raise(number);
}

static void install(void) {
  static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  owner = getpid();
  reserve = malloc(RESERVE_SIZE);
  sd_on_no_memory = on_no_memory;
  for (size_t i = 0; i < SD_COUNT(numbers); i++) {
    sigaddset(&faults, numbers[i]);
    sigaction(numbers[i], &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_NODEFER},
              NULL);
  }
}

sd_status sd_rescue(void (*function)(void *), void *argument, sd_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install);
  if (!takes_faults) takes_faults = pthread_sigmask(SIG_UNBLOCK, &faults, NULL) == 0;
  sigjmp_buf here;
  int reason = sigsetjmp(here, 0);
  if (reason == 0) {
    landing = &here;
    function(argument);
  }
  landing = NULL;
  if (reason == 0) return SD_OK;
  free(atomic_exchange(&reserve, NULL));
  if (reason == OUT_OF_MEMORY)
    return sd_fail(err, SD_FAILED, "shakedown ran out of memory\n  Raise its limit (ulimit -v)");
  return sd_fail(err, SD_FAILED,
                 "that part of shakedown %s\n  Please report this, with the command",
                 sd_describe_exit(reason).text);
}
