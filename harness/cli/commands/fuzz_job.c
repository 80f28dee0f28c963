#include "cli/fuzz_job_options.h"

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  sd_fuzz_job_options options;
  SD_TRY(sd_read_shard(arguments, &options.shard, &options.shard_count, err));
  return sd_read_fuzz_job_options(arguments, &options, err);
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  sd_fuzz_job_options options;
  SD_TRY(sd_read_fuzz_job_options(arguments, &options, err));
  SD_TRY(sd_read_shard(arguments, &options.shard, &options.shard_count, err));
  return sd_fuzz_job(&options, report, err);
}

static const sd_option options[] = {
    {"dir", SD_OPTION_PATH, "DIR", .help = "The campaign's folder; one that exists is resumed"},
    {"time", SD_OPTION_DURATION, "S", .help = "How long to fuzz"},
    SD_FUZZ_JOB_OPTIONS,
    {"seed", SD_OPTION_INTEGER, "N", .max = INT32_MAX, .fallback = "1",
     .help = "Decides the order of the attempts"},
    {"until-find", SD_OPTION_FLAG, .help = "Stop at the first find"},
    SD_SHARD_OPTION,
    {0}};

static const sd_tool fuzz_job = {
    .command =
        {.name = "fuzz job",
         .usage = "--dir DIR (--time S | --runs N) -- COMMAND...",
         .summary = "Rerun any command under rare schedules and real faults",
         .description =
             "It runs the command undisturbed to learn its calls. Then each attempt reorders its "
             "threads, shortens a read or write, kills a child, resets a connection or fails a "
             "call, and the command must end, leave no process, and work when it is run again. "
             "Faults can damage any file that the command writes: let it work on copies, in the "
             "fresh TMPDIR that each attempt gets.",
         .examples = "shakedown fuzz job --dir faults --time 10m -- python3 tune.py --trials 4\n"
                     "shakedown fuzz job --dir kills --runs 200 --only kill,cut -- ./tuner",
         .options = options,
         .takes_command = true},
    .run = run,
    .check_usage = check_usage,
    .check = {"fuzz job", .needs = {{"dir"}, {"command"}, {"time", "runs"}}}};
SD_REGISTER_TOOL(fuzz_job)
