// deadline.h: points on the monotonic clock. Every wait takes one, which may be SD_NO_DEADLINE.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "base/error.h"

typedef struct sd_deadline {
  int64_t ns;
} sd_deadline;

#define SD_NO_DEADLINE ((sd_deadline){INT64_MAX})
#define SD_NS_PER_S INT64_C(1000000000)

int64_t sd_now_ns(void);
static inline double sd_seconds_since(int64_t start_ns) {
  return (double)(sd_now_ns() - start_ns) / 1e9;
}

static inline struct timespec sd_timespec(int64_t ns) {
  return (struct timespec){ns / SD_NS_PER_S, ns % SD_NS_PER_S};
}

// `seconds` after `start_ns`, which may come from a virtual clock. INFINITY gives SD_NO_DEADLINE.
sd_deadline sd_deadline_after(int64_t start_ns, double seconds);
static inline sd_deadline sd_deadline_in(double seconds) {
  return sd_deadline_after(sd_now_ns(), seconds);
}
static inline bool sd_deadline_is_none(sd_deadline deadline) { return deadline.ns == INT64_MAX; }
static inline bool sd_deadline_passed(sd_deadline deadline) {
  return !sd_deadline_is_none(deadline) && sd_now_ns() >= deadline.ns;
}
static inline sd_deadline sd_deadline_min(sd_deadline a, sd_deadline b) {
  return a.ns < b.ns ? a : b;
}

// The timeout for poll and epoll_wait: rounded up, and -1 for no deadline.
int sd_deadline_poll_ms(sd_deadline deadline);
void sd_sleep_until(sd_deadline deadline);

// Reads "2.5", "300ms", "90s", "10m" or "8h".
SD_MUST_USE sd_status sd_parse_duration(const char *text, double *seconds, sd_error *err);
