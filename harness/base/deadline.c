#include "base/deadline.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <time.h>

int64_t sd_now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * SD_NS_PER_S + now.tv_nsec;
}

sd_deadline sd_deadline_after(int64_t start_ns, double seconds) {
  const double century_s = 100 * 365 * 86400.0;
  if (!(seconds < century_s)) return SD_NO_DEADLINE;
  return (sd_deadline){start_ns + (seconds > 0 ? (int64_t)(seconds * 1e9) : 0)};
}

int sd_deadline_poll_ms(sd_deadline deadline) {
  if (sd_deadline_is_none(deadline)) return -1;
  int64_t left_ns = deadline.ns - sd_now_ns();
  if (left_ns <= 0) return 0;
  int64_t left_ms = (left_ns + 999999) / 1000000;
  return left_ms > INT_MAX ? INT_MAX : (int)left_ms;
}

void sd_sleep_until(sd_deadline deadline) {
  struct timespec until = sd_timespec(deadline.ns);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) continue;
}

sd_status sd_parse_duration(const char *text, double *seconds, sd_error *err) {
  static const struct {
    const char *suffix;
    double seconds;
  } units[] = {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}};
  // strtod alone would also take signs, hexadecimal, "inf" and "nan".
  size_t digits = strspn(text, "0123456789.");
  char *end = NULL;
  double number = strtod(text, &end);
  if (digits > 0 && end == text + digits && number < 1e9) {
    for (size_t i = 0; i < SD_COUNT(units); i++) {
      if (strcmp(end, units[i].suffix) != 0) continue;
      *seconds = number * units[i].seconds;
      return SD_OK;
    }
  }
  return sd_fail(
      err, SD_INVALID,
      "'%.80s' is not a duration\n  Give seconds, or add a unit: 2.5, 300ms, 90s, 10m, 8h", text);
}
