#include "leak/monitor/pace.h"

#include <math.h>

#include "base/bytes.h"
#include "leak/history.h"

bool sd_pace_is_over_budget(double waited_seconds, double seconds) {
  return waited_seconds > 0.25 + 0.03 * seconds;
}

// From a half to one and a half, so that samples do not keep step with the program's own batches.
static double jitter(sd_pace *pace) {
  return 0.5 + (double)(sd_random_next(&pace->random) % 1024) / 1024;
}

void sd_pace_after_mark_sample(sd_pace *pace, uint64_t trials, uint64_t start, bool over_budget) {
  // Even the thinner rate leaves some thirty samples in the second half of any run.
  uint64_t gap = (trials - start) / (over_budget ? 48 : 128);
  pace->due_trial = trials + (gap < 2 ? 1 : (uint64_t)((double)gap * jitter(pace)));
  pace->marked_samples++;
}

void sd_pace_after_sample(sd_pace *pace, double seconds, double sample_seconds) {
  // A fiftieth of the time, as long as that leaves enough samples in the second half.
  double affordable = fmin(50 * sample_seconds, fmax(0.07, seconds / 24));
  double gap = fmax(fmax(fmax(0.05, seconds / 64), affordable) * jitter(pace), 4 * sample_seconds);
  pace->due_seconds = pace->marked_samples >= SD_TRIALS_MIN ? INFINITY : seconds + gap;
}
