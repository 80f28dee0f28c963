#include "watch/thread.h"

#include <errno.h>
#include <malloc.h>
#include <sys/eventfd.h>

#include "process/signals.h"

enum { STACK_SIZE = 4 << 20 };

// The job's limits are ours too: its stack limit may be tiny or huge, and each further arena of
// malloc's would take 64 MiB of its limit on addresses.
sd_status sd_thread_start(void *(*work)(void *), void *argument, pthread_t *out, sd_error *err) {
  mallopt(M_ARENA_MAX, 1);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_SIZE);
  SD_AUTO_BLOCKED_SIGNALS before = sd_signals_block();
  int error = pthread_create(out, &attributes, work, argument);
  pthread_attr_destroy(&attributes);
  errno = error;
  return errno ? sd_fail_errno(err, "cannot start a thread") : SD_OK;
}

bool sd_thread_join(pthread_t thread, sd_deadline deadline) {
  if (sd_deadline_is_none(deadline)) return pthread_join(thread, NULL) == 0;
  struct timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  struct timespec end =
      sd_timespec(now.tv_sec * SD_NS_PER_S + now.tv_nsec + (deadline.ns - sd_now_ns()));
  return pthread_timedjoin_np(thread, NULL, &end) == 0;
}

sd_status sd_wakeup_open(sd_wakeup *wakeup, sd_error *err) {
  wakeup->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  return wakeup->fd < 0 ? sd_fail_errno(err, "cannot make an eventfd") : SD_OK;
}

void sd_wakeup_give(sd_wakeup wakeup) { eventfd_write(wakeup.fd, 1); }

void sd_wakeup_take(sd_wakeup wakeup) { eventfd_read(wakeup.fd, &(eventfd_t){0}); }
