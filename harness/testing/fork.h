// fork.h: runs part of a test in a forked child.
#pragma once

#include "base/spawn.h"
#include "testing/test.h"

// Whether a child of a threaded parent may start threads. ThreadSanitizer ends one that does.
#if defined(__SANITIZE_THREAD__)
#define SD_CHILD_MAY_START_THREADS false
#elif defined(__has_feature)
#define SD_CHILD_MAY_START_THREADS (!__has_feature(thread_sanitizer))
#else
#define SD_CHILD_MAY_START_THREADS true
#endif

// Expects `body` to return true in a child, in good time. The child's own checks are not counted.
static inline void sd_expect_in_child(bool (*body)(void *context), void *context) {
  pid_t child = fork();
  // Valgrind would report, at an exit, the memory of the threads that the fork left behind.
  if (child == 0) {
    const char *verdict = body(context) ? "true" : "false";
    _exit(execlp(verdict, verdict, (char *)NULL));
  }
  sd_require(child > 0);
  int wait_status = 0;
  sd_error err;
  if (sd_expect_ok(sd_wait_child(child, sd_deadline_in(sd_test_seconds(30)), &wait_status, &err),
                   &err))
    sd_expect_int(wait_status, 0);
  else sd_kill_child(child);
}
