// The commands that run a campaign, and the one that runs a find again.
#include "fuzz/fuzz.h"
#include "cli/fuzz_job_options.h"
#include "fuzz/campaign/folder.h"

#define TEXT_OF(number) #number
#define NUMBER_TEXT(macro) TEXT_OF(macro)

static const char *const engines[] = {"libfuzzer", "afl", "both", NULL};
static const char *const devices[] = {"cpu", "opencl", NULL};

// clang-format off
#define CONDITION_OPTIONS                                                                          \
  {"engine", SD_OPTION_CHOICE, "ENGINE", .choices = engines,                                       \
   .help = "The engine to use; without it, those that are installed"},                             \
  {"defect", SD_OPTION_TEXT, "ID",                                                                 \
   .help = "Switch on a defect of the reference runtime; `shakedown replay --list` names them"},   \
  {"device", SD_OPTION_CHOICE, "DEVICE", .choices = devices, .fallback = "cpu",                    \
   .help = "The device for the targets that use one; with opencl, the others are left out"},       \
  {"input-timeout", SD_OPTION_DURATION, "S",                                                       \
   .help = "When an input goes to the hang diagnosis: 5 s, or 60 s on a device"},                  \
  {"max-memory-mb", SD_OPTION_INTEGER, "MB", .min = 64, .max = 1 << 24,                            \
   .fallback = NUMBER_TEXT(SD_USUAL_MEMORY_MB), .help = "The most memory for each process"}

#define CAMPAIGN_OPTIONS                                                                           \
  {"dir", SD_OPTION_PATH, "DIR", .help = "The campaign's folder; one that exists is resumed"},     \
  {"time", SD_OPTION_DURATION, "S", .help = "How long to fuzz"},                                   \
  CONDITION_OPTIONS,                                                                               \
  {"jobs", SD_OPTION_INTEGER, "N", .min = 1, .max = 1024,                                          \
   .help = "How many engines run at once; without it, one for each core"},                         \
  {"seeds", SD_OPTION_PATH, "DIR", .repeatable = true, .help = "More inputs to start from"},       \
  {"dict", SD_OPTION_PATH, "FILE", .help = "The dictionary; without it, PROGRAM.dict"},            \
  {"seed", SD_OPTION_INTEGER, "N", .min = 1, .max = INT32_MAX,                                     \
   .help = "Seed the engines' random numbers"},                                                    \
  {"until-find", SD_OPTION_FLAG, .help = "Stop at the first find, as --defect does"},              \
  {"keep-going", SD_OPTION_FLAG, .help = "With --defect, use all the time"},                       \
  {"max-disk-mb", SD_OPTION_INTEGER, "MB", .min = 4, .max = 1 << 30, .fallback = "4096",           \
   .help = "The most disk for each shard; over it, the corpora are pruned"}
// clang-format on

static sd_conditions read_conditions(const sd_arguments *arguments) {
  const char *device = sd_option_text(arguments, "device");
  if (strcmp(device, "cpu") == 0) device = NULL;
  return (sd_conditions){.defect = sd_option_text(arguments, "defect"),
                         .device = device,
                         .input_timeout_s = sd_option_given(arguments, "input-timeout")
                                                ? sd_option_seconds(arguments, "input-timeout")
                                                : sd_usual_input_timeout_s(device),
                         .memory_mb_max = sd_option_integer(arguments, "max-memory-mb")};
}

static sd_status read_campaign(const sd_arguments *arguments, sd_strings *seed_folders,
                               sd_campaign_options *out, sd_error *err) {
  if (!sd_option_given(arguments, "dir") || !sd_option_given(arguments, "time"))
    return sd_fail(err, SD_INVALID,
                   "a campaign needs a folder and a time\n  Give both, as in "
                   "--dir campaign --time 10m");
  sd_option_all(arguments, "seeds", seed_folders);
  bool is_rediscovery =
      sd_option_given(arguments, "defect") && !sd_option_given(arguments, "keep-going");
  *out = (sd_campaign_options){.targets = arguments->operands,
                               .engine = sd_option_text(arguments, "engine"),
                               .folder = sd_option_text(arguments, "dir"),
                               .seconds = sd_option_seconds(arguments, "time"),
                               .jobs = (int)sd_option_integer(arguments, "jobs"),
                               .seed = (uint32_t)sd_option_integer(arguments, "seed"),
                               .disk_mb_max = sd_option_integer(arguments, "max-disk-mb"),
                               .seed_folders = sd_strings_argv(seed_folders),
                               .dictionary = sd_option_text(arguments, "dict"),
                               .stops_at_first_find =
                                   sd_option_given(arguments, "until-find") || is_rediscovery,
                               .conditions = read_conditions(arguments)};
  return SD_OK;
}

static sd_status check_run_usage(const sd_arguments *arguments, sd_error *err) {
  SD_TRY(sd_read_shard(arguments, &(int){0}, &(int){0}, err));
  sd_conditions conditions = read_conditions(arguments);
  return sd_conditions_check(&conditions, &(sd_subjects){0}, err);
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  SD_AUTO_STRINGS seed_folders = {0};
  sd_campaign_options options;
  SD_TRY(read_campaign(arguments, &seed_folders, &options, err));
  SD_TRY(sd_read_shard(arguments, &options.shard, &options.shard_count, err));
  return sd_fuzz_run(&options, report, err);
}

static const sd_option run_options[] = {CAMPAIGN_OPTIONS, SD_SHARD_OPTION, {0}};

// A missing program or engine is no mistake in a gate file: the check will say that it cannot run.
static sd_status check_target(const char *name, sd_error *err) {
  if (strchr(name, '/')) return SD_OK;
  SD_AUTO_SUBJECTS targets = {0};
  sd_status status = sd_subjects_choose((const char *const[]){name, NULL}, NULL, &targets, err);
  return status == SD_INVALID ? status : SD_OK;
}

static const sd_tool fuzz_run = {
    .command = {.name = "fuzz run",
                .usage = "[TARGET...] --dir DIR --time S",
                .summary = "Share time and cores among fuzz targets and both engines",
                .description =
                    "A TARGET is a name from `shakedown fuzz list`, or the path of your own "
                    "libFuzzer or AFL++ program; without any, all the installed ones run. Each "
                    "find is run again, matched with known causes, minimised and saved in DIR. "
                    "Stop it at any moment: the same command resumes.",
                .examples =
                    "shakedown fuzz run --dir campaign --time 8h\n"
                    "shakedown fuzz run --dir trial --time 60 --defect stale-stream\n"
                    "shakedown fuzz run ./parse_fuzzer --seeds samples --dir mine --time 10m",
                .options = run_options,
                .operands_max = SIZE_MAX},
    .run = run,
    .check_usage = check_run_usage,
    .check = {"fuzz", "targets", .needs = {{"dir"}, {"time"}}, .check_operand = check_target}};
SD_REGISTER_TOOL(fuzz_run)

static bool is_among(const char *name, const char *const *names) {
  while (*names && strcmp(*names, name) != 0) names++;
  return *names != NULL;
}

// Appends the options that each shard gets, and refuses those of the other kind of campaign.
static sd_status add_shard_options(const sd_arguments *arguments, sd_strings *words,
                                   sd_error *err) {
  static const char *const own[] = {"shards", "memory", "sbatch", "wait", NULL};
  static const char *const of_both[] = {"dir", "time", "seed", "until-find", NULL};
  static const char *const of_job[] = {"runs", "only", "stall", "timeout", NULL};
  for (size_t i = 0; i < arguments->given_count; i++) {
    const sd_given_option *given = &arguments->given[i];
    const char *name = given->option->name;
    bool is_common = false;
    for (const sd_option *common = arguments->common; common->name; common++)
      is_common |= given->option == common;
    // For a command, --jobs only says how many cores to ask for.
    if (is_common || is_among(name, own) || (arguments->command && strcmp(name, "jobs") == 0))
      continue;
    if (!is_among(name, of_both) && is_among(name, of_job) != (arguments->command != NULL))
      return sd_fail(err, SD_INVALID, "--%s is only for %s\n  Leave it out", name,
                     arguments->command ? "fuzz targets" : "-- COMMAND...");
    if (given->option->type == SD_OPTION_FLAG) sd_strings_add(words, "--%s", name);
    else sd_strings_add(words, "--%s=%s", name, given->value);
  }
  if (!arguments->command) return SD_OK;
  if (arguments->operand_count)
    return sd_fail(err, SD_INVALID, "both targets and a command were given\n  Submit each apart");
  return sd_read_fuzz_job_options(arguments, &(sd_fuzz_job_options){0}, err);
}

static sd_status submit(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  SD_AUTO_STRINGS seed_folders = {0};
  SD_AUTO_STRINGS sbatch_options = {0};
  SD_AUTO_STRINGS run_words = {0};
  sd_campaign_options campaign;
  SD_TRY(read_campaign(arguments, &seed_folders, &campaign, err));
  campaign.shard_count = (int)sd_option_integer(arguments, "shards");
  sd_option_all(arguments, "sbatch", &sbatch_options);
  SD_TRY(add_shard_options(arguments, &run_words, err));
  sd_strings_add_all(&run_words, arguments->operands);
  sd_submit_options options = {.campaign = &campaign,
                               .run_words = sd_strings_argv(&run_words),
                               .command = arguments->command,
                               .sbatch_options = sd_strings_argv(&sbatch_options),
                               .memory = sd_option_text(arguments, "memory"),
                               .waits = sd_option_given(arguments, "wait")};
  return sd_fuzz_submit(&options, report, err);
}

static bool only_submits(const sd_arguments *arguments) {
  return !sd_option_given(arguments, "wait");
}

static const sd_option submit_options[] = {
    CAMPAIGN_OPTIONS,
    SD_FUZZ_JOB_OPTIONS,
    {"shards", SD_OPTION_INTEGER, "N", .min = 1, .max = SD_SHARDS_MAX, .fallback = "2",
     .help = "The size of the job array"},
    {"memory", SD_OPTION_TEXT, "SIZE",
     .help = "The memory to ask for each shard, such as 8G, or none for the site's default; "
             "without it, --max-memory-mb and 1 GiB more for each core"},
    {"sbatch", SD_OPTION_TEXT, "OPTION", .repeatable = true, .help = "An option for sbatch"},
    {"wait", SD_OPTION_FLAG, .help = "Wait for the merge, and give its report and exit status"},
    {0}};

static const sd_tool fuzz_submit = {
    .command = {.name = "fuzz submit",
                .usage = "--dir DIR --time S ([TARGET...] | -- COMMAND...)",
                .summary = "Run a campaign as a Slurm job array, with a job that merges it",
                .description =
                    "DIR, shakedown and the current folder must have the same paths on every node. "
                    "Each shard asks for --jobs cores, or one. The merge writes DIR/report.json "
                    "and DIR/report.html, and the logs are in DIR/logs. With a command, each shard "
                    "is a `fuzz job`.",
                .examples =
                    "shakedown fuzz submit --dir /shared/night --time 8h --shards 16 --jobs 4",
                .options = submit_options,
                .takes_command = true,
                .operands_max = SIZE_MAX},
    .run = submit,
    .is_quiet = only_submits};
SD_REGISTER_TOOL(fuzz_submit)

static sd_status repro(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  if (!arguments->operand_count)
    return sd_fail(err, SD_INVALID, "no file was named\n  Give the \"input\" file of a find");
  if (!sd_option_given(arguments, "target") && sd_is_plan_file(arguments->operands[0]))
    return sd_fuzz_job_repro(arguments->operands[0], report, err);
  sd_conditions conditions = read_conditions(arguments);
  return sd_fuzz_repro(arguments->operands[0], sd_option_text(arguments, "target"),
                       sd_option_text(arguments, "engine"), &conditions, report, err);
}

static const sd_option repro_options[] = {
    {"target", SD_OPTION_TEXT, "TARGET", .help = "The target's name, or the path of your program"},
    CONDITION_OPTIONS,
    {0}};

static const sd_tool fuzz_repro = {
    .command = {.name = "fuzz repro",
                .usage = "FILE",
                .summary = "Run one input again, and explain how it fails",
                .description =
                    "The file holds just the input, so a fuzzer also takes it directly. Its target "
                    "comes from the find.json beside it, which may name a program to run, or else "
                    "from its name or folder; failing those, every installed target is tried. A "
                    "plan of `fuzz job` runs the command that it names.",
                .examples =
                    "shakedown fuzz repro campaign/shards/1/finds/9f2c41d07ab35e66/streams.input",
                .options = repro_options,
                .operands_max = 1},
    .run = repro};
SD_REGISTER_TOOL(fuzz_repro)
