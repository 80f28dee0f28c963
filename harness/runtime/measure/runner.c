#include "runtime/measure/runner.h"

#include <math.h>
#include <stdio.h>

#include "base/file.h"
#include "runtime/defect.h"
#include "runtime/measure/run_job.h"
#include "runtime/measure/station.h"
#include "runtime/workers/message.h"

struct mrt_runner {
  mrt_worker_pool *pool;
  mrt_run_settings settings;
  mrt_array *arguments, *outputs; // see run_job.h
  size_t content_size;
  char folder[PATH_MAX]; // "" if there is none
};

mrt_runner_options mrt_runner_defaults(void) {
  mrt_runner_options options = {.pool = mrt_worker_pool_defaults(),
                                .timeout_s = 10,
                                .device = MRT_CPU,
                                .tolerance = 1e-4,
                                .timing = MRT_TIMING_DEFAULT,
                                .priority = 1,
                                .device_wait_s = 60};
  options.pool.name = "runner";
  options.pool.supervised = true;
  options.pool.retry_after_death = true;
  options.pool.drain_s = 1; // a new worker must start the device's driver again
  return options;
}

static mrt_value content_or_null(const void *data, size_t size) {
  return data ? mrt_bytes_value((sd_bytes){data, size}) : mrt_null_value();
}

static sd_status push_record(mrt_array *list, const mrt_value *fields, size_t count,
                             sd_error *err) {
  MRT_AUTO mrt_array *record = NULL;
  SD_TRY(mrt_array_from(fields, count, &record, err));
  return mrt_array_push(list, mrt_object_value(record), err);
}

static sd_status describe_argument(mrt_runner *runner, const mrt_argument *argument,
                                   sd_error *err) {
  mrt_layout layout = argument->layout;
  size_t size;
  SD_TRY(mrt_layout_size(layout, &size, err));
  size_t copies = (size_t)(argument->data != NULL) + argument->is_output;
  if (copies && size > (MRT_MESSAGE_BODY_MAX / 2 - runner->content_size) / copies)
    return sd_fail(err, SD_LIMIT, "predefined arguments and outputs take more than %d MiB in all",
                   MRT_MESSAGE_BODY_MAX >> 21);
  runner->content_size += size * copies;
  sd_bytes shape = {(const uint8_t *)layout.shape, (size_t)layout.ndim * sizeof *layout.shape};
  mrt_value fields[] = {{.kind = MRT_DTYPE, .dtype = layout.dtype},
                        mrt_bytes_value(shape),
                        content_or_null(argument->data, size)};
  mrt_value output[] = {mrt_int_value((int64_t)runner->arguments->count),
                        content_or_null(argument->expected, size)};
  SD_TRY(push_record(runner->arguments, fields, MRT_ARGUMENT_FIELDS, err));
  return argument->is_output ? push_record(runner->outputs, output, MRT_OUTPUT_FIELDS, err) : SD_OK;
}

static sd_status describe_arguments(mrt_runner *runner, const mrt_runner_options *options,
                                    sd_error *err) {
  if (options->argument_count > MRT_ARGUMENTS_MAX)
    return sd_fail(err, SD_LIMIT, "a kernel takes at most %d arguments", MRT_ARGUMENTS_MAX);
  SD_TRY(mrt_array_from(NULL, 0, &runner->arguments, err));
  SD_TRY(mrt_array_from(NULL, 0, &runner->outputs, err));
  for (size_t i = 0; i < options->argument_count; i++)
    if (describe_argument(runner, &options->arguments[i], err) != SD_OK)
      return sd_wrap(err, "argument %zu", i);
  return SD_OK;
}

static sd_status copy_text(char out[MRT_RUNNER_TEXT_MAX + 1], const char *text, sd_error *err) {
  if (snprintf(out, MRT_RUNNER_TEXT_MAX + 1, "%s", text ? text : "") <= MRT_RUNNER_TEXT_MAX)
    return SD_OK;
  return sd_fail(err, SD_LIMIT, "a key or name is longer than %d bytes", MRT_RUNNER_TEXT_MAX);
}

// Field by field into zeroed memory, because the padding is sent too.
static sd_status take_settings(mrt_run_settings *settings, const mrt_runner_options *options,
                               sd_error *err) {
  if (options->timing.prepare)
    return sd_fail(err, SD_INVALID, "a function cannot pass to a worker: leave `prepare` NULL");
  if (options->pool.workers > 1 && options->route != MRT_VIA_TRACKER)
    return sd_fail(err, SD_INVALID,
                   "two workers on one device would disturb each other's times\n"
                   "  Use one worker, or a tracker with several devices.");
  settings->timeout_s = options->timeout_s;
  settings->device = options->device;
  settings->tolerance = options->tolerance;
  settings->timing = options->timing;
  settings->flush_cache = options->flush_cache;
  settings->route = options->route;
  settings->address.port = options->address.port;
  memcpy(settings->address.host, options->address.host, strlen(options->address.host));
  settings->priority = options->priority;
  settings->device_wait_s = options->device_wait_s;
  settings->transport = options->transport;
  SD_TRY(copy_text(settings->key, options->key, err));
  return copy_text(settings->load_function, options->load_function, err);
}

sd_status mrt_runner_new(const mrt_runner_options *options, mrt_runner **out, sd_error *err) {
  *out = NULL;
  SD_AUTO(mrt_runner) *runner = calloc(1, sizeof *runner);
  if (!runner) return sd_fail(err, SD_NO_MEMORY, "out of memory making a runner");
  SD_TRY(take_settings(&runner->settings, options, err));
  SD_TRY(describe_arguments(runner, options, err));
  if (options->route == MRT_LOCAL && !options->load_function) {
    char folder[PATH_MAX];
    SD_TRY(sd_make_temp_dir("mrt-run", folder, err));
    memcpy(runner->folder, folder, sizeof folder);
  }
  SD_TRY(mrt_register_run_jobs(err));
  SD_TRY(mrt_worker_pool_new(&options->pool, &runner->pool, err));
  *out = SD_MOVE(runner);
  return SD_OK;
}

void mrt_runner_free(mrt_runner *runner) {
  if (!runner) return;
  // A failed trial holds its job, and so the pool, for as long as the caller keeps it.
  if (!MRT_DEFECT(FINALIZER_SELF_DEADLOCK)) mrt_worker_pool_shutdown(runner->pool);
  mrt_release(runner->pool);
  if (runner->folder[0]) sd_remove_tree(runner->folder);
  mrt_release(runner->arguments);
  mrt_release(runner->outputs);
  free(runner);
}

sd_status mrt_runner_start(mrt_runner *runner, sd_deadline deadline, sd_error *err) {
  return mrt_worker_pool_start(runner->pool, deadline, err);
}

// args[0] is left for the settings.
static sd_status submit_job(mrt_runner *runner, const char *function, mrt_value *args, size_t count,
                            double timeout_s, mrt_job **out, sd_error *err) {
  mrt_run_settings settings;
  memcpy(&settings, &runner->settings, sizeof settings);
  if (timeout_s > 0) settings.timeout_s = timeout_s;
  args[0] = mrt_bytes_value((sd_bytes){(const uint8_t *)&settings, sizeof settings});
  // A remote job keeps its own time, since every step of it is a wait. The pool only backs it up,
  // allowing for its turn, its run and the release of what it holds.
  double limit_s = settings.route == MRT_LOCAL
                       ? settings.timeout_s
                       : settings.device_wait_s + 2 * settings.timeout_s + 1;
  return mrt_worker_pool_submit(runner->pool, function, args, count, limit_s, out, err);
}

sd_status mrt_runner_ask_device_name(mrt_runner *runner, mrt_job **out, sd_error *err) {
  // Starting a driver can take longer than a candidate may.
  double timeout_s = runner->settings.timeout_s > 60 ? runner->settings.timeout_s : 60;
  return submit_job(runner, MRT_DEVICE_NAME_JOB, &(mrt_value){0}, 1, timeout_s, out, err);
}

sd_status mrt_runner_submit(mrt_runner *runner, mrt_trial *trials, size_t count, sd_error *err) {
  for (mrt_trial *trial = trials; trial < trials + count; trial++) {
    if (trial->outcome != MRT_PENDING || !trial->artifact || trial->job) continue;
    mrt_value args[] = {{0},
                        mrt_text_value(runner->folder),
                        mrt_object_value(trial->artifact),
                        mrt_text_value(trial->entry ? trial->entry : "main"),
                        mrt_object_value(runner->arguments),
                        mrt_object_value(runner->outputs)};
    SD_TRY(submit_job(runner, MRT_RUN_JOB, args, SD_COUNT(args), trial->run_timeout_s, &trial->job,
                      err));
  }
  return SD_OK;
}

// The samples are whatever a server sent.
static bool take_result(mrt_trial *trial, const mrt_array *fields) {
  if (!fields || fields->count != MRT_RUN_FIELDS) return false;
  mrt_blob *samples = MRT_VALUE_AS(mrt_blob, fields->items[MRT_RUN_SAMPLES]);
  mrt_array *outputs = MRT_VALUE_AS(mrt_array, fields->items[MRT_RUN_OUTPUTS]);
  if (!samples || !outputs || !samples->size || samples->size % sizeof(double)) return false;
  double *seconds = (double *)(void *)samples->data;
  size_t count = samples->size / sizeof *seconds;
  for (size_t i = 0; i < count; i++)
    if (!isfinite(seconds[i]) || seconds[i] < 0) return false;
  trial->seconds = mrt_median(seconds, count);
  trial->samples = mrt_retain(samples);
  trial->outputs = mrt_retain(outputs);
  return true;
}

static void settle(mrt_trial *trial) {
  const sd_error *error = mrt_job_error(trial->job);
  if (error && error->status == SD_TIMEOUT) trial->outcome = MRT_RUN_TIMEOUT;
  else if (error && error->status == SD_INVALID) trial->outcome = MRT_BUILD_ERROR;
  else if (take_result(trial, MRT_VALUE_AS(mrt_array, mrt_job_result(trial->job))))
    trial->outcome = MRT_MEASURED;
  else trial->outcome = MRT_RUN_ERROR;
}

sd_status mrt_runner_collect(mrt_trial *trials, size_t count, const mrt_progress *progress,
                             sd_error *err) {
  return mrt_trials_await(trials, count, settle, progress, err);
}

sd_status mrt_runner_run(mrt_runner *runner, mrt_trial *trials, size_t count,
                         const mrt_progress *progress, sd_error *err) {
  SD_TRY(mrt_runner_submit(runner, trials, count, err));
  return mrt_runner_collect(trials, count, progress, err);
}
