// The fuzz commands that look at targets, corpora and finished campaigns.
#include "cli/tool.h"
#include "fuzz/fuzz.h"

static const sd_option no_options[] = {{0}};

static sd_status list(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  return sd_fuzz_list(stdout, report, err);
}

static const sd_tool fuzz_list = {.command = {.name = "fuzz list",
                                              .usage = "",
                                              .summary = "List the installed fuzz targets",
                                              .examples = "shakedown fuzz list",
                                              .options = no_options},
                                  .run = list,
                                  .is_quiet = sd_always};
SD_REGISTER_TOOL(fuzz_list)

static sd_status refuse_without_folder(sd_error *err) {
  return sd_fail(err, SD_INVALID,
                 "no campaign was named\n  Give the --dir of `shakedown fuzz run`");
}

static sd_status merge(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  SD_AUTO_STRINGS folders = {0};
  sd_strings_add_all(&folders, (const char *[]){sd_option_text(arguments, "dir"), NULL});
  sd_strings_add_all(&folders, arguments->operands);
  if (!folders.count) return refuse_without_folder(err);
  return sd_fuzz_merge(sd_strings_argv(&folders), report, err);
}

static const sd_option merge_options[] = {
    {"dir", SD_OPTION_PATH, "DIR", .help = "The campaign's folder"}, {0}};

static const sd_tool fuzz_merge = {
    .command = {.name = "fuzz merge",
                .usage = "(--dir DIR | DIR...)",
                .summary = "Report on all the shards of a campaign",
                .description = "Shards may share one folder or have one each. A shard that is "
                               "missing or unfinished makes the report inconclusive.",
                .examples = "shakedown fuzz merge --dir campaign --html night.html\n"
                            "shakedown fuzz merge artifacts/campaign-1 artifacts/campaign-2",
                .options = merge_options,
                .operands_max = SIZE_MAX},
    .run = merge};
SD_REGISTER_TOOL(fuzz_merge)

static sd_status keep(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  if (!arguments->operand_count)
    return sd_fail(err, SD_INVALID, "no file was named\n  Give the \"input\" file of a find");
  return sd_fuzz_keep(arguments->operands[0], sd_option_text(arguments, "target"),
                      sd_option_text(arguments, "into"), sd_option_text(arguments, "name"), report,
                      err);
}

static const sd_option keep_options[] = {
    {"into", SD_OPTION_PATH, "DIR", .fallback = "corpora/fuzz",
     .help = "Where TARGET/regressions is"},
    {"name", SD_OPTION_TEXT, "NAME", .help = "The new file's name"},
    {"target", SD_OPTION_TEXT, "TARGET", .help = "The target, if the file does not tell"},
    {0}};

static const sd_tool fuzz_keep = {
    .command = {.name = "fuzz keep",
                .usage = "FILE",
                .summary = "Turn a find into a regression input, which the tests then replay",
                .examples = "shakedown fuzz keep streams.input --name freed-current-stream",
                .options = keep_options,
                .operands_max = 1},
    .run = keep};
SD_REGISTER_TOOL(fuzz_keep)

static sd_status prune(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  if (!sd_option_given(arguments, "dir")) return refuse_without_folder(err);
  return sd_fuzz_prune(sd_option_text(arguments, "dir"), arguments->operands,
                       sd_option_text(arguments, "into"), report, err);
}

static const sd_option prune_options[] = {
    {"dir", SD_OPTION_PATH, "DIR", .help = "The campaign's folder"},
    {"into", SD_OPTION_PATH, "DIR",
     .help =
         "Leave the campaign alone, and bring DIR/TARGET/grown up to date with the fewest inputs"},
    {0}};

static const sd_tool fuzz_prune = {
    .command = {.name = "fuzz prune",
                .usage = "[TARGET...] --dir DIR",
                .summary = "Drop the inputs that reach no code of their own",
                .examples = "shakedown fuzz prune --dir campaign\n"
                            "shakedown fuzz prune --dir campaign --into corpora/fuzz",
                .options = prune_options,
                .operands_max = SIZE_MAX},
    .run = prune};
SD_REGISTER_TOOL(fuzz_prune)

static sd_status coverage(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  return sd_fuzz_coverage(sd_option_text(arguments, "dir"), arguments->operands,
                          sd_option_text(arguments, "lcov"), report, err);
}

static const sd_option coverage_options[] = {
    {"dir", SD_OPTION_PATH, "DIR", .help = "Count this campaign's corpora too"},
    {"lcov", SD_OPTION_PATH, "FILE", .help = "Write each line's count, for genhtml or a CI system"},
    {0}};

static const sd_tool fuzz_coverage = {
    .command = {.name = "fuzz coverage",
                .usage = "[TARGET...]",
                .summary = "Report the source lines that the corpora reach",
                .description = "A program of your own must have the name that it was fuzzed under, "
                               "and be built with -fprofile-instr-generate -fcoverage-mapping.",
                .examples = "shakedown fuzz coverage --dir campaign --lcov lines.info",
                .options = coverage_options,
                .operands_max = SIZE_MAX},
    .run = coverage};
SD_REGISTER_TOOL(fuzz_coverage)
