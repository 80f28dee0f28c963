#include "runtime/measure/builder.h"

#include "base/file.h"
#include "base/spawn.h"
#include "runtime/defect.h"
#include "runtime/measure/build_job.h"

struct mrt_builder {
  mrt_worker_pool *pool;
  double timeout_s;
  char *compile_function;
  mrt_array *compiler;
  char root[PATH_MAX], folder[PATH_MAX]; // the second is in the first; "" if there are none
  bool has_jobs_in_flight;
};

static size_t count_processors(void) {
  int count = sd_processor_count();
  return count < MRT_WORKERS_MAX ? (size_t)count : MRT_WORKERS_MAX;
}

mrt_builder_options mrt_builder_defaults(void) {
  static const char *const compiler[] = {"cc", "-O3", NULL};
  mrt_builder_options options = {.pool = mrt_worker_pool_defaults(),
                                 .timeout_s = 30,
                                 .device_type = kDLCPU,
                                 .compiler = compiler};
  options.pool.name = "builder";
  options.pool.workers = count_processors();
  options.pool.retry_after_death = true;
  return options;
}

// The caller owns *out whatever the status.
static sd_status array_of_texts(const char *const *texts, mrt_array **out, sd_error *err) {
  SD_TRY(mrt_array_from(NULL, 0, out, err));
  for (; texts && *texts; texts++) SD_TRY(mrt_array_push(*out, mrt_text_value(*texts), err));
  return SD_OK;
}

static sd_status prepare_compiler(mrt_builder *builder, const char *const *compiler,
                                  sd_error *err) {
  if (!compiler[0]) return sd_fail(err, SD_INVALID, "the builder has no compiler");
  char path[PATH_MAX];
  if (sd_find_program(compiler[0], path, err) != SD_OK)
    return sd_fail(err, SD_ABSENT,
                   "cannot find the compiler \"%s\"\n  Install the package gcc, or name another.",
                   compiler[0]);
  SD_TRY(sd_make_temp_dir("mrt-build", path, err));
  memcpy(builder->root, path, sizeof path);
  return sd_path(builder->folder, err, "%s/batch", builder->root);
}

static sd_status make_pool(mrt_builder *builder, mrt_worker_pool_options options, sd_error *err) {
  size_t count = 0;
  while (options.required && options.required[count]) count++;
  SD_AUTO_FREE const char **required = calloc(count + 3, sizeof *required);
  if (!required) return sd_fail(err, SD_NO_MEMORY, "out of memory making a builder");
  required[0] = MRT_BUILD_JOB;
  required[1] = builder->compile_function;
  for (size_t i = 0; i < count; i++) required[i + 2] = options.required[i];
  options.required = required;
  return mrt_worker_pool_new(&options, &builder->pool, err);
}

sd_status mrt_builder_new(const mrt_builder_options *options, mrt_builder **out, sd_error *err) {
  *out = NULL;
  const char *function = options->compile_function;
  if (!function) function = options->device_type == kDLCPU ? MRT_COMPILE_C : MRT_COMPILE_ON_DEVICE;
  SD_AUTO(mrt_builder) *builder = calloc(1, sizeof *builder);
  if (builder) builder->compile_function = strdup(function);
  if (!builder || !builder->compile_function)
    return sd_fail(err, SD_NO_MEMORY, "out of memory making a builder");
  builder->timeout_s = options->timeout_s;
  SD_TRY(array_of_texts(options->compiler, &builder->compiler, err));
  if (options->compiler && strcmp(function, MRT_COMPILE_ON_DEVICE) != 0)
    SD_TRY(prepare_compiler(builder, options->compiler, err));
  SD_TRY(mrt_register_build_jobs(err));
  SD_TRY(make_pool(builder, options->pool, err));
  *out = SD_MOVE(builder);
  return SD_OK;
}

void mrt_builder_free(mrt_builder *builder) {
  if (!builder) return;
  mrt_worker_pool_shutdown(builder->pool);
  mrt_release(builder->pool);
  if (builder->root[0]) sd_remove_tree(builder->root);
  mrt_release(builder->compiler);
  free(builder->compile_function);
  free(builder);
}

static bool same_texts(const char *const *a, const char *const *b) {
  for (; a && b && *a && *b; a++, b++)
    if (strcmp(*a, *b) != 0) return false;
  return !(a && *a) && !(b && *b);
}

static bool is_building_the_same(const mrt_trial *other, const mrt_trial *trial) {
  return other->job && other->outcome == MRT_PENDING && !other->artifact && other->source &&
         same_texts(other->defines, trial->defines) && strcmp(other->source, trial->source) == 0;
}

static sd_status submit(mrt_builder *builder, const mrt_trial *batch, mrt_trial *trial,
                        sd_error *err) {
  if (trial->outcome != MRT_PENDING || trial->artifact || trial->job) return SD_OK;
  if (!trial->source) return sd_fail(err, SD_INVALID, "a trial has neither source nor artifact");
  // Trials often differ only in their entry, and then share one build.
  for (const mrt_trial *earlier = batch; earlier < trial; earlier++) {
    if (!is_building_the_same(earlier, trial)) continue;
    trial->job = mrt_retain(earlier->job);
    return SD_OK;
  }
  MRT_AUTO mrt_array *defines = NULL;
  SD_TRY(array_of_texts(trial->defines, &defines, err));
  mrt_value args[] = {mrt_text_value(builder->compile_function), mrt_text_value(trial->source),
                      mrt_object_value(defines), mrt_object_value(builder->compiler),
                      mrt_text_value(builder->folder)};
  return mrt_worker_pool_submit(builder->pool, MRT_BUILD_JOB, args, SD_COUNT(args),
                                builder->timeout_s, &trial->job, err);
}

static void settle(mrt_trial *trial) {
  const sd_error *error = mrt_job_error(trial->job);
  trial->artifact = mrt_retain(MRT_VALUE_AS(mrt_blob, mrt_job_result(trial->job)));
  if (!trial->artifact)
    trial->outcome = error && error->status == SD_TIMEOUT ? MRT_BUILD_TIMEOUT : MRT_BUILD_ERROR;
}

// A worker or compiler that was killed has left its files behind.
static sd_status clear_folder(const mrt_builder *builder, sd_error *err) {
  if (!builder->folder[0] || builder->has_jobs_in_flight) return SD_OK;
  sd_remove_tree(builder->folder);
  return sd_make_dirs(builder->folder, err);
}

sd_status mrt_builder_build(mrt_builder *builder, mrt_trial *trials, size_t count,
                            const mrt_progress *progress, sd_error *err) {
  // Whatever a compiler's passes keep is given back with the process.
  if (!MRT_DEFECT(WORKER_GROWTH))
    SD_TRY(mrt_worker_pool_restart(builder->pool, SD_NO_DEADLINE, err));
  SD_TRY(clear_folder(builder, err));
  builder->has_jobs_in_flight = true;
  for (size_t i = 0; i < count; i++) SD_TRY(submit(builder, trials, &trials[i], err));
  SD_TRY(mrt_trials_await(trials, count, settle, progress, err));
  builder->has_jobs_in_flight = false;
  return SD_OK;
}
