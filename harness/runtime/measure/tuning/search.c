#include "runtime/measure/tuning/search.h"

#include <inttypes.h>
#include <stdio.h>

void mrt_search_free(mrt_search *search) {
  if (!search->trials) return;
  mrt_trials_clear(search->trials, search->count);
  for (size_t i = 0; i < search->count; i++) free((void *)search->trials[i].defines);
  free(SD_MOVE(search->trials));
}

static sd_status make_trials(const mrt_problem *problem, const uint64_t *chosen, size_t count,
                             mrt_search *out, sd_error *err) {
  out->trials = chosen ? calloc(count, sizeof *out->trials) : NULL;
  for (; out->trials && out->count < count; out->count++) {
    const char **defines = mrt_space_defines(&problem->space, chosen[out->count]);
    if (!defines) break;
    out->trials[out->count] =
        (mrt_trial){sd_buffer_text(&problem->source), defines, problem->entry};
  }
  return out->count == count ? SD_OK : sd_fail(err, SD_NO_MEMORY, "out of memory listing trials");
}

static sd_status choose_trials(const mrt_problem *problem, const mrt_search_options *options,
                               mrt_search *out, sd_error *err) {
  uint64_t count = mrt_space_size(&problem->space);
  if (options->trials_max && options->trials_max < count) count = options->trials_max;
  if (count > MRT_SEARCH_TRIALS_MAX)
    return sd_fail(err, SD_INVALID,
                   "there are %" PRIu64 " candidates, and the limit is %d\n"
                   "  Measure a sample of them with --trials.",
                   count, MRT_SEARCH_TRIALS_MAX);
  SD_AUTO_FREE uint64_t *chosen = calloc(count, sizeof *chosen);
  if (chosen) mrt_space_choose(&problem->space, options->seed, chosen, count);
  return make_trials(problem, chosen, count, out, err);
}

static sd_status make_runner(const mrt_problem *problem, mrt_runner_options options,
                             mrt_runner **out, sd_error *err) {
  options.arguments = problem->arguments;
  options.argument_count = problem->argument_count;
  return mrt_runner_new(&options, out, err);
}

// Passes on that time is passing, and keeps a trial that is not the search's own to itself.
static bool report_waiting(void *progress, const mrt_trial *trial) {
  const mrt_progress *outer = progress;
  return outer->report(outer->context, NULL);
}

static void ignore(mrt_trial *trial) {}

static sd_status find_device(mrt_runner *runner, const mrt_progress *waiting, mrt_search *search,
                             sd_error *err) {
  MRT_AUTO mrt_job *job = NULL;
  SD_TRY(mrt_runner_ask_device_name(runner, &job, err));
  mrt_trial question = {.job = mrt_retain(job)};
  sd_status status = mrt_trials_await(&question, 1, ignore, waiting, err);
  mrt_trials_clear(&question, 1);
  SD_TRY(status);
  if (mrt_job_error(job)) {
    *err = *mrt_job_error(job);
    return sd_wrap(err, "cannot use the device");
  }
  snprintf(search->device_name, sizeof search->device_name, "%s",
           mrt_value_text(mrt_job_result(job)));
  return SD_OK;
}

static sd_status run_reference(mrt_problem *problem, mrt_builder *builder, mrt_runner *runner,
                               const mrt_progress *waiting, sd_error *err) {
  MRT_AUTO_SEARCH reference = {0};
  SD_TRY(make_trials(problem, &(uint64_t){0}, 1, &reference, err));
  mrt_trial *trial = reference.trials;
  SD_TRY(mrt_builder_build(builder, trial, 1, waiting, err));
  SD_TRY(mrt_runner_run(runner, trial, 1, waiting, err));
  if (trial->outcome == MRT_MEASURED) return mrt_problem_expect(problem, trial->outputs, err);
  return sd_fail(err, SD_FAILED,
                 "the others are checked against the candidate with the first value of each "
                 "parameter, and it ended in a %s\n  %s",
                 mrt_outcome_name(trial->outcome), mrt_trial_message(trial));
}

static sd_status collect(mrt_trial *trials, size_t count, const mrt_progress *progress,
                         sd_error *err) {
  SD_TRY(mrt_runner_collect(trials, count, progress, err));
  for (size_t i = 0; i < count; i++) mrt_release(SD_MOVE(trials[i].artifact));
  return SD_OK;
}

static sd_status run_batches(mrt_builder *builder, mrt_runner *runner,
                             const mrt_search_options *options, mrt_search *search, sd_error *err) {
  size_t collected = 0;
  for (size_t first = 0; first < search->count; first += options->batch_size) {
    size_t left = search->count - first;
    size_t size = left < options->batch_size ? left : options->batch_size;
    SD_TRY(mrt_builder_build(builder, search->trials + first, size, &options->progress, err));
    SD_TRY(mrt_runner_submit(runner, search->trials + first, size, err));
    size_t end = options->overlap && size < left ? first : first + size;
    SD_TRY(collect(search->trials + collected, end - collected, &options->progress, err));
    collected = end;
  }
  return SD_OK;
}

sd_status mrt_search_run(mrt_problem *problem, const mrt_search_options *options, mrt_search *out,
                         sd_error *err) {
  if (!options->batch_size) return sd_fail(err, SD_INVALID, "a batch cannot be empty");
  SD_TRY(choose_trials(problem, options, out, err));
  SD_AUTO(mrt_builder) *builder = NULL;
  SD_AUTO(mrt_runner) *runner = NULL;
  SD_TRY(mrt_builder_new(&options->builder, &builder, err));
  SD_TRY(make_runner(problem, options->runner, &runner, err));
  mrt_progress waiting = {report_waiting, (void *)&options->progress};
  SD_TRY(find_device(runner, &waiting, out, err));
  if (mrt_problem_needs_reference(problem)) {
    SD_TRY(run_reference(problem, builder, runner, &waiting, err));
    mrt_runner_free(SD_MOVE(runner));
    SD_TRY(make_runner(problem, options->runner, &runner, err));
  }
  return run_batches(builder, runner, options, out, err);
}
