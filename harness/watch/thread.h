// thread.h: the threads of a watch. They leave signals to the main thread.
#pragma once

#include <pthread.h>

#include "base/deadline.h"

SD_MUST_USE sd_status sd_thread_start(void *(*work)(void *), void *argument, pthread_t *out,
                                      sd_error *err);
// False at the deadline. The thread then goes on, and all that it uses must stay.
bool sd_thread_join(pthread_t thread, sd_deadline deadline);

// A wake-up that one thread gives and another polls for. Close `fd`.
typedef struct sd_wakeup {
  int fd;
} sd_wakeup;
SD_MUST_USE sd_status sd_wakeup_open(sd_wakeup *wakeup, sd_error *err);
void sd_wakeup_give(sd_wakeup wakeup);
void sd_wakeup_take(sd_wakeup wakeup);
