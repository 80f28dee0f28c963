// The sequences of one seed, or a given one, up to the first failure.
#include <inttypes.h>

#include "probe/checks/checks.h"
#include "probe/checks/failure.h"

enum { SEQUENCE_COUNT = 20, SEQUENCE_LENGTH = 30 };

static sd_status report(sd_probe *probe, sd_sequence_failure *failure, sd_error *err) {
  sd_probe_name_steps(probe, failure, "");
  sd_fingerprint_add(failure->finding, sd_json_text(failure->finding->details, "steps"));
  probe->now.finding = SD_MOVE(failure->finding);
  return sd_fail(err, SD_FAILED, "%s", probe->now.finding->summary);
}

static sd_status shrink_and_report(sd_probe *probe, sd_sequence_failure *failure, size_t number,
                                   sd_error *err) {
  size_t length = failure->steps.count;
  bool is_shrunk = sd_probe_shrink(probe, failure, SD_NO_DEADLINE, err) == SD_OK;
  sd_strings_add(&failure->finding->seen, "sequence %zu of seed %" PRIu64 " failed at step %zu; %s",
                 number, probe->settings->seed, length,
                 is_shrunk || probe->settings->start ? "this is what was left after shrinking"
                                                     : "shrinking it further needs --start");
  return report(probe, failure, err);
}

sd_status sd_check_sequences(sd_probe *probe, sd_error *err) {
  if (probe->settings->time_s > 0) return sd_search_sequences(probe, err);
  SD_AUTO_SEQUENCE_FAILURE failure = {0};
  if (probe->settings->steps) {
    SD_TRY(sd_probe_steps_parse(probe->settings->steps, &failure.steps, err));
    SD_TRY(sd_probe_try_steps(probe, &failure, err));
    return failure.finding ? report(probe, &failure, err) : SD_OK;
  }
  uint64_t state = probe->settings->seed;
  for (size_t number = 1; number <= SEQUENCE_COUNT; number++) {
    failure.steps = sd_probe_steps_generate(&state, SEQUENCE_LENGTH);
    SD_TRY(sd_probe_try_steps(probe, &failure, err));
    if (failure.finding) return shrink_and_report(probe, &failure, number, err);
  }
  return SD_OK;
}
