#include "runtime/kernel/contest.h"

#include "runtime/defect.h"
#include "runtime/device/memory.h"
#include "runtime/kernel/fill.h"
#include "runtime/object/failure.h"

static sd_status make_arguments(const mrt_contest *contest, mrt_array *into, sd_deadline deadline,
                                sd_error *err) {
  for (size_t i = 0; i < contest->argument_count; i++) {
    MRT_AUTO mrt_tensor *tensor = NULL;
    SD_TRY(mrt_tensor_new(contest->device, contest->arguments[i], &tensor, err));
    SD_TRY(mrt_random_fill(tensor, i, deadline, err));
    SD_TRY(mrt_array_push(into, mrt_object_value(tensor), err));
  }
  return SD_OK;
}

static sd_status time_entrant(const mrt_contest *contest, const mrt_array *args,
                              mrt_entrant *entrant, sd_deadline deadline, sd_error *err) {
  mrt_timing timing = contest->timing;
  SD_AUTO_FREE double *seconds = calloc((size_t)timing.repeat, sizeof *seconds);
  if (!seconds) return sd_fail(err, SD_NO_MEMORY, "out of memory for %d results", timing.repeat);
  SD_TRY(mrt_time_function(entrant->function, contest->device, &timing, args->items, args->count,
                           deadline, seconds, err));
  entrant->seconds = seconds[0];
  for (int i = 1; i < timing.repeat; i++)
    if (seconds[i] < entrant->seconds) entrant->seconds = seconds[i];
  return SD_OK;
}

// Leaves the entrant's failure, or none, in round->caught.
static sd_status try_entrant(const mrt_contest *contest, mrt_frame *round, mrt_entrant *entrant,
                             sd_deadline deadline, sd_error *err) {
  mrt_frame_forget(round);
  MRT_AUTO mrt_frame *attempt = NULL;
  SD_TRY(mrt_frame_new(round, &attempt, err, "timing %s", entrant->name));
  sd_error error;
  if (time_entrant(contest, round->variables, entrant, deadline, &error) == SD_OK) return SD_OK;
  // Whatever it had queued must not fail, or be timed, in the name of the next one.
  sd_error later;
  if (mrt_device_sync(contest->device, deadline, &later) == SD_TIMEOUT) error = later;
  return mrt_frame_catch(round, attempt, &error, err);
}

sd_status mrt_contest_run(const mrt_contest *contest, mrt_entrant *entrants, size_t count,
                          sd_deadline deadline, mrt_entrant **winner, sd_error *err) {
  *winner = NULL;
  SD_TRY(mrt_timing_check(&contest->timing, err));
  MRT_AUTO mrt_frame *round = NULL;
  SD_TRY(mrt_frame_new(NULL, &round, err, "comparing %zu candidates", count));
  SD_TRY(make_arguments(contest, round->variables, deadline, err));
  for (mrt_entrant *entrant = entrants; entrant < entrants + count; entrant++) {
    entrant->seconds = 0;
    entrant->error = (sd_error){SD_OK};
    SD_TRY(try_entrant(contest, round, entrant, deadline, err));
    if (round->caught) {
      mrt_failure_describe(round->caught, &entrant->error);
      if (!MRT_DEFECT(FAILED_CANDIDATE_PINS_BUFFERS)) mrt_frame_forget(round);
    } else if (!*winner || entrant->seconds < (*winner)->seconds) {
      *winner = entrant;
    }
  }
  return SD_OK;
}
