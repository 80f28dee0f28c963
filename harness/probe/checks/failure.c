#include "probe/checks/failure.h"

#include "base/sequence.h"
#include "probe/checks/checks.h"
#include "probe/startup.h"

enum { SYMPTOM_FRAMES = 3, RERUNS = 2 };
static const double SHRINKING_MAX_S = 600;
// A dying server's connections close before its command is seen to end.
static const double EXIT_DELAY_S = 0.3;

void sd_sequence_failure_free(sd_sequence_failure *failure) {
  sd_finding_free(SD_MOVE(failure->finding));
}

// Without sizes, ports, pids and bytes in hex, which differ each time.
static uint64_t hash_wording(uint64_t hash, const char *text) {
  for (size_t size; *text; text += size + (text[size] != '\0')) {
    size = strcspn(text, " ");
    bool is_number = strcspn(text, "0123456789") < size || strspn(text, "abcdef,;") == size;
    if (!is_number) hash = sd_hash(hash, (sd_bytes){(const uint8_t *)text, size});
  }
  return hash;
}

static bool runs_python(const sd_stack *stack) {
  SD_EACH(frame, &stack->frames)
    if (frame->python) return true;
  return false;
}

// Neither the order of the threads counts, nor how many are in one place. Nor do the native threads
// of a Python server: they are its libraries' pools, which vary with the host.
static uint64_t hash_places(const sd_finding *finding) {
  bool is_python = false;
  SD_EACH(stack, &finding->stacks) is_python = is_python || runs_python(stack);
  uint64_t sum = 0;
  SD_EACH(stack, &finding->stacks) {
    sd_place place = sd_stack_place(stack, SYMPTOM_FRAMES);
    bool counts = place.is_named && runs_python(stack) == is_python;
    for (const sd_stack *earlier = finding->stacks.items; earlier < stack; earlier++)
      counts = counts && sd_stack_place(earlier, SYMPTOM_FRAMES).names != place.names;
    if (counts) sum += place.names;
  }
  return sum;
}

// How the bytes were wrong, else where the server's threads are, else how it ended, else what the
// client was told.
static uint64_t symptom_of(sd_probe *probe, const sd_finding *finding, const sd_error *err) {
  sd_launcher *launcher = &probe->server_launcher;
  if (probe->now.difference) return hash_wording(SD_HASH_START, probe->now.difference);
  if (finding->stacks.count) return hash_places(finding);
  if (launcher->job && sd_job_wait(launcher->job, sd_deadline_in(EXIT_DELAY_S)) &&
      sd_launcher_has_failed(launcher)) {
    SD_AUTO_STRINGS lines = {0};
    sd_launcher_last_words(launcher, 1, &lines);
    sd_exit_text ending = sd_describe_exit(sd_job_wait_status(launcher->job));
    return hash_wording(sd_hash(SD_HASH_START, sd_bytes_of(ending.text)),
                        lines.count ? lines.items[0] : "");
  }
  // Whether a client is refused, reset or left waiting is a matter of timing.
  return strcmp(finding->kind, "no-recovery") == 0 ? 0 : hash_wording(SD_HASH_START, err->message);
}

sd_status sd_probe_check_service(sd_probe *probe, sd_error *err) {
  sd_status status = sd_probe_recover(probe, err);
  sd_finding_free(SD_MOVE(probe->now.finding));
  return status;
}

// Without the measurement, any steps would take the blame for a server that stays broken.
static sd_status restore_service(sd_probe *probe, sd_error *err) {
  sd_status status = sd_probe_revive(probe, err);
  probe->now.fault_ns = sd_now_ns();
  if (status == SD_OK) status = sd_probe_check_service(probe, err);
  probe->is_up = status == SD_OK;
  if (!sd_is_peer_failure(status)) return status;
  if (!probe->settings->start)
    return sd_fail(err, SD_LIMIT,
                   "the server no longer serves\n  Restart it, and give --start 'COMMAND' to "
                   "shrink a find and go on after it");
  err->status = SD_LIMIT;
  return sd_wrap(err, "the server could not be restarted");
}

sd_status sd_probe_try_steps(sd_probe *probe, sd_sequence_failure *failure, sd_error *err) {
  if (!probe->is_up) SD_TRY(restore_service(probe, err));
  sd_launcher_clear_log(&probe->server_launcher);
  sd_launcher_clear_log(&probe->tracker_launcher);
  sd_status status = sd_probe_steps_run(probe, &failure->steps, err);
  failure->finding = SD_MOVE(probe->now.finding);
  if (!failure->finding) return status;
  probe->is_up = false;
  failure->symptom = symptom_of(probe, failure->finding, err);
  return SD_OK;
}

typedef struct shrinking {
  sd_probe *probe;
  sd_sequence_failure *shortest;
  sd_status status; // nothing more is tried after a failure
  sd_error *err;
} shrinking;

static bool begins_with(const sd_probe_steps *steps, const sd_probe_steps *start) {
  return steps->count >= start->count &&
         memcmp(steps->items, start->items, start->count * sizeof(sd_probe_step)) == 0;
}

static bool fails_alike(void *context, sd_bytes steps) {
  shrinking *self = context;
  if (self->status != SD_OK || !steps.size) return false;
  SD_AUTO_SEQUENCE_FAILURE candidate = {.steps.count = steps.size / sizeof(sd_probe_step),
                                        .has_recurred = true};
  memcpy(candidate.steps.items, steps.data, steps.size);
  // The search avoids the steps that it knows to fail, so a death must be one of them.
  if (self->probe->settings->time_s > 0) sd_probe_steps_close(&candidate.steps);
  if (self->shortest->has_recurred && begins_with(&candidate.steps, &self->shortest->steps))
    return true;
  self->status = sd_probe_try_steps(self->probe, &candidate, self->err);
  if (!candidate.finding || strcmp(candidate.finding->kind, self->shortest->finding->kind) != 0)
    return false;
  sd_sequence_failure_free(self->shortest);
  *self->shortest = candidate;
  candidate.finding = NULL;
  return true;
}

static sd_bytes last_steps(const sd_probe_steps *steps, size_t count) {
  return (sd_bytes){(const uint8_t *)(steps->items + steps->count - count),
                    count * sizeof(sd_probe_step)};
}

sd_status sd_probe_shrink(sd_probe *probe, sd_sequence_failure *failure, sd_deadline deadline,
                          sd_error *err) {
  shrinking self = {probe, failure, SD_OK, err};
  const sd_probe_steps *steps = &failure->steps;
  // The last step is often enough, and each try that fails costs a restart.
  if (fails_alike(&self, last_steps(steps, 1))) return SD_OK;
  for (int reruns = 0; !fails_alike(&self, last_steps(steps, steps->count));)
    if (++reruns == RERUNS) return self.status;
  SD_AUTO_BUFFER items = {0};
  sd_buffer_append(&items, steps->items, steps->count * sizeof(sd_probe_step));
  deadline = sd_deadline_min(deadline, sd_deadline_in(SHRINKING_MAX_S));
  sd_shrink(&(sd_shrinker){sizeof(sd_probe_step), 1, fails_alike, &self, deadline}, &items);
  return self.status;
}

void sd_probe_name_steps(sd_probe *probe, const sd_sequence_failure *failure, const char *options) {
  SD_AUTO_FREE char *text = sd_probe_steps_format(&failure->steps);
  sd_set_text(&probe->now.repeat_options, " --steps %s%s", text, options);
  sd_probe_claim(probe, failure->finding);
  sd_json_set_text(failure->finding->details, "steps", text);
}
