// `fuzz submit`: the shards as a Slurm job array, and a job that merges them once all have ended.
#include <inttypes.h>
#include <math.h>

#include "base/install.h"
#include "base/spawn.h"
#include "base/text.h"
#include "fuzz/campaign/folder.h"
#include "fuzz/fuzz.h"

enum { SBATCH_OUTPUT_BYTES_MAX = 1 << 20, MERGE_MINUTES = 30 };
static const char MERGE_MEMORY[] = "1G";
// Beside a target at its limit run its engine, and shakedown with the symbols of a find.
enum { MARGIN_MB_PER_CORE = 1024 };
// For examining the last finds, after the time for fuzzing is used.
static const double margin_minutes = 15, sbatch_patience_s = 120;

// Slurm takes %a in a log's name for the task's number.
static char *log_option(const sd_campaign_folder *folder, const char *name) {
  SD_AUTO_BUFFER option = {0};
  for (const char *next = folder->path; *next; next++)
    sd_buffer_append(&option, *next == '%' ? "%%" : next, *next == '%' ? 2 : 1);
  return sd_format("--output=%s/logs/%s.log", sd_buffer_text(&option), name);
}

static sd_status check_memory(const char *memory, sd_error *err) {
  if (!memory || strcmp(memory, "none") == 0) return SD_OK;
  const char *unit = memory + strspn(memory, "0123456789");
  bool is_size = unit > memory && *memory != '0' && strlen(unit) == 1 && strchr("MGTmgt", *unit);
  if (is_size) return SD_OK;
  return sd_fail(
      err, SD_INVALID,
      "--memory: '%.100s' is not a size\n  Give a whole number with M, G or T, as in 8G, "
      "or none",
      memory);
}

// sbatch refuses --mem beside another request, such as --mem-per-cpu.
static bool memory_is_left_to_others(const sd_submit_options *options) {
  for (const char *const *word = options->sbatch_options; word && *word; word++)
    if (strncmp(*word, "--mem=", 6) == 0 || strncmp(*word, "--mem-per-", 10) == 0) return true;
  if (options->memory) return strcmp(options->memory, "none") == 0;
  return getenv("SBATCH_MEM_PER_NODE") || getenv("SBATCH_MEM_PER_CPU") ||
         getenv("SBATCH_MEM_PER_GPU");
}

typedef struct submission {
  const char *const *words; // the first of sbatch's command line
  const char *script;
  const char *memory; // or NULL
  bool memory_is_ours, waits;
} submission;

// The user's options come last, and so win. With --wait, sbatch exits as the job does.
static sd_status run_sbatch(const sd_submit_options *options, const submission *request, long *job,
                            sd_error *err) {
  SD_AUTO_STRINGS argv = {0};
  sd_strings_add_all(&argv, request->words);
  sd_strings_add_all(&argv, (const char *[]){"--parsable", "--open-mode=append", NULL});
  if (request->memory) sd_strings_add(&argv, "--mem=%s", request->memory);
  if (request->waits) sd_strings_add(&argv, "--wait");
  sd_strings_add_all(&argv, options->sbatch_options);
  sd_strings_add(&argv, "--wrap=exec %s", request->script);
  SD_AUTO_BUFFER output = {0};
  int wait_status;
  sd_spawn_options spawn = {.argv = sd_strings_argv(&argv), .stdin_fd = SD_FD_NULL};
  SD_TRY(sd_run(&spawn, request->waits ? SD_NO_DEADLINE : sd_deadline_in(sbatch_patience_s),
                SBATCH_OUTPUT_BYTES_MAX, &output, &wait_status, err));
  *job = 0;
  for (const char *line = sd_buffer_text(&output); line && !*job; line = strchr(line + 1, '\n')) {
    *job = strtol(line, NULL, 10);
    if (!*line) break;
  }
  if (*job > 0) return SD_OK;
  return sd_fail(err, SD_FAILED, "sbatch %s: %.600s", sd_describe_exit(wait_status).text,
                 sd_buffer_text(&output));
}

// A site that does not account for memory refuses any request for it.
static sd_status sbatch(const sd_submit_options *options, submission request, long *job,
                        sd_error *err) {
  if (memory_is_left_to_others(options)) request.memory = NULL;
  sd_status status = run_sbatch(options, &request, job, err);
  if (status != SD_FAILED || !request.memory || !request.memory_is_ours) return status;
  const char *refused = SD_MOVE(request.memory);
  SD_TRY(run_sbatch(options, &request, job, err));
  fprintf(stderr, "Slurm refused %s of memory, so job %ld has the site's default; see --memory.\n",
          refused, *job);
  return SD_OK;
}

static sd_status submit_shards(const sd_submit_options *options, const char *program,
                               const sd_campaign_folder *folder, long *job, sd_error *err) {
  const sd_campaign_options *campaign = options->campaign;
  SD_AUTO_STRINGS words = {0};
  sd_strings_add_all(&words,
                     (const char *[]){program, "fuzz", options->command ? "job" : "run", NULL});
  sd_strings_add_all(&words, options->run_words);
  // Without cgroups a task may see every core of its node.
  int jobs = campaign->jobs ? campaign->jobs : 1;
  if (!campaign->jobs && !options->command) sd_strings_add(&words, "--jobs=%d", jobs);
  SD_AUTO_BUFFER script = {0};
  sd_append_command(&script, sd_strings_argv(&words));
  sd_buffer_printf(&script, " --shard=\"$SLURM_ARRAY_TASK_ID/%d\"", campaign->shard_count);
  if (options->command) {
    sd_buffer_printf(&script, " -- ");
    sd_append_command(&script, options->command);
  }

  SD_AUTO_STRINGS argv = {0};
  SD_AUTO_FREE char *log = log_option(folder, "shard-%a");
  sd_strings_add_all(&argv, (const char *[]){"sbatch", "--job-name=shakedown-fuzz", log, NULL});
  sd_strings_add(&argv, "--array=1-%d", campaign->shard_count);
  sd_strings_add(&argv, "--cpus-per-task=%d", jobs);
  sd_strings_add(&argv, "--time=%.0f", ceil(campaign->seconds / 60) + margin_minutes);
  SD_AUTO_FREE char *enough =
      sd_format("%" PRId64 "M", jobs * (campaign->conditions.memory_mb_max + MARGIN_MB_PER_CORE));
  submission shards = {sd_strings_argv(&argv), sd_buffer_text(&script),
                       options->memory ? options->memory : enough,
                       .memory_is_ours = !options->memory};
  return sbatch(options, shards, job, err);
}

static sd_status submit_merge(const sd_submit_options *options, const char *program,
                              const sd_campaign_folder *folder, long shards_job, long *job,
                              sd_error *err) {
  SD_AUTO_STRINGS words = {0};
  sd_strings_add_all(&words,
                     (const char *[]){program, "fuzz", "merge", "--dir", folder->path, NULL});
  sd_strings_add(&words, "--json=%s/report.json", folder->path);
  sd_strings_add(&words, "--html=%s/report.html", folder->path);
  SD_AUTO_BUFFER script = {0};
  sd_append_command(&script, sd_strings_argv(&words));

  SD_AUTO_STRINGS argv = {0};
  SD_AUTO_FREE char *log = log_option(folder, "merge");
  sd_strings_add_all(&argv, (const char *[]){"sbatch", "--job-name=shakedown-merge", log, NULL});
  // A shard with a find exits with 1, and one that died must be reported too.
  sd_strings_add(&argv, "--dependency=afterany:%ld", shards_job);
  sd_strings_add(&argv, "--time=%d", MERGE_MINUTES);
  submission merge = {sd_strings_argv(&argv), sd_buffer_text(&script), MERGE_MEMORY,
                      .memory_is_ours = true, .waits = options->waits};
  if (sbatch(options, merge, job, err) == SD_OK) return SD_OK;
  return sd_wrap(err, "the shards are job %ld, but their merge was refused", shards_job);
}

// Last night's results must not stand in for a shard or a merge that never runs tonight.
static sd_status forget_last_results(const sd_campaign_folder *folder, sd_error *err) {
  SD_AUTO_STRINGS shards = {0};
  sd_campaign_list_shards(folder, &shards);
  SD_EACH(shard, &shards) {
    if (strtol(sd_base_name(*shard), NULL, 10) <= folder->shard_count)
      SD_TRY(sd_shard_set_finished(*shard, false, err));
  }
  for (const char *const *type = (const char *[]){"json", "html", NULL}; *type; type++) {
    SD_AUTO_FREE char *report = sd_format("%s/report.%s", folder->path, *type);
    unlink(report);
  }
  SD_AUTO_FREE char *logs = sd_format("%s/logs", folder->path);
  return sd_make_dirs(logs, err);
}

sd_status sd_fuzz_submit(const sd_submit_options *options, sd_report *report, sd_error *err) {
  const sd_campaign_options *campaign = options->campaign;
  char program[PATH_MAX];
  SD_TRY(check_memory(options->memory, err));
  SD_AUTO_SUBJECTS subjects = {0};
  if (!options->command)
    SD_TRY(sd_subjects_choose(campaign->targets, campaign->engine, &subjects, err));
  SD_TRY(sd_conditions_check(&campaign->conditions, &subjects, err));
  if (sd_find_program("sbatch", program, err) != SD_OK)
    return sd_fail(err, SD_ABSENT,
                   "sbatch is not on PATH\n  Run this on a node of the cluster, or "
                   "install slurm-client");
  SD_TRY(sd_install_path("bin/shakedown", program, err));
  SD_AUTO_CAMPAIGN_FOLDER folder = {0};
  SD_TRY(options->command ? sd_job_campaign_folder_make(campaign->folder, options->command,
                                                        campaign->shard_count, &folder, err)
                          : sd_campaign_folder_make(campaign->folder, &campaign->conditions,
                                                    campaign->shard_count, &folder, err));
  SD_TRY(forget_last_results(&folder, err));

  long shards_job, merge_job;
  SD_TRY(submit_shards(options, program, &folder, &shards_job, err));
  fprintf(stderr, "Submitted %d shards as job %ld.\n", campaign->shard_count, shards_job);
  SD_TRY(submit_merge(options, program, &folder, shards_job, &merge_job, err));
  json_t *jobs = sd_json_set(report->details, "slurm", json_object());
  sd_json_set_integer(jobs, "shards_job", shards_job);
  sd_json_set_integer(jobs, "merge_job", merge_job);
  SD_AUTO_FREE char *merged = sd_format("%s/report.json", folder.path);
  if (options->waits && access(merged, F_OK) != 0)
    sd_strings_add(&report->unseen, "the merge job wrote no report\n  See %s/logs", folder.path);
  if (options->waits) return sd_fuzz_merge((const char *[]){folder.path, NULL}, report, err);
  fprintf(stderr, "Job %ld then writes report.json and report.html in the campaign's folder.\n",
          merge_job);
  report->summary = sd_copy_text("the jobs are submitted, and nothing is judged yet");
  return SD_OK;
}
