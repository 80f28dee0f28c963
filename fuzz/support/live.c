#include "fuzz/support/live.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/deadline.h"
#include "fuzz/support/target.h"

// Weak, so that a target without the runtime links too.
struct mrt_type;
__attribute__((weak)) void mrt_census_start(void);
__attribute__((weak)) size_t mrt_census_count(const struct mrt_type *type);
__attribute__((weak)) void mrt_census_print(FILE *out);

enum { DESCRIPTORS_WATCHED = 64 };
static const double thread_patience_s = 1;

void sd_fuzz_live_start(void) {
  if (mrt_census_start) mrt_census_start();
}

static size_t count_descriptors(void) {
  struct pollfd watched[DESCRIPTORS_WATCHED];
  for (int fd = 0; fd < DESCRIPTORS_WATCHED; fd++) watched[fd] = (struct pollfd){.fd = fd};
  if (TEMP_FAILURE_RETRY(poll(watched, DESCRIPTORS_WATCHED, 0)) < 0) return 0;
  size_t count = 0;
  for (int fd = 0; fd < DESCRIPTORS_WATCHED; fd++) count += !(watched[fd].revents & POLLNVAL);
  return count;
}

// The folder has a link for each thread, and two more.
static size_t count_threads(void) {
  struct stat info;
  return stat("/proc/self/task", &info) == 0 ? info.st_nlink - 2 : 0;
}

sd_fuzz_live sd_fuzz_count_live(void) {
  siginfo_t child;
  return (sd_fuzz_live){.objects = mrt_census_count ? mrt_census_count(NULL) : 0,
                        .descriptors = count_descriptors(),
                        .threads = count_threads(),
                        .has_children = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0};
}

// The kernel wakes a joiner before it takes the joined thread off the list.
static sd_fuzz_live count_when_settled(const sd_fuzz_live *before) {
  sd_fuzz_live now = sd_fuzz_count_live();
  if (now.threads <= before->threads) return now;
  sd_deadline deadline = sd_deadline_in(thread_patience_s);
  while (count_threads() > before->threads && !sd_deadline_passed(deadline))
    sd_sleep_until(sd_deadline_in(10e-6));
  return sd_fuzz_count_live();
}

bool sd_fuzz_more_is_live(const sd_fuzz_live *before) {
  sd_fuzz_live now = count_when_settled(before);
  return now.objects > before->objects || now.descriptors > before->descriptors ||
         now.threads > before->threads || now.has_children > before->has_children;
}

void sd_fuzz_require_no_more_live(const sd_fuzz_live *before) {
  sd_fuzz_live now = count_when_settled(before);
  if (now.objects > before->objects) {
    mrt_census_print(stderr);
    sd_fuzz_fail("lost-memory", "the program left %zu more objects live than it found",
                 now.objects - before->objects);
  }
  SD_FUZZ_REQUIRE(now.descriptors <= before->descriptors, "fd-growth",
                  "the program left %zu more descriptors open than it found",
                  now.descriptors - before->descriptors);
  SD_FUZZ_REQUIRE(now.threads <= before->threads, "thread-growth",
                  "the program left %zu more threads than it found", now.threads - before->threads);
  SD_FUZZ_REQUIRE(now.has_children <= before->has_children, "process-growth",
                  "the program left a child process running or unreaped");
}
