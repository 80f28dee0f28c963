#include "leak/memcheck/memcheck.h"

#include <math.h>

#include "cli/tool.h"

// In the order of sd_checker.
static const char *const checkers[] = {"auto", "memcheck", "helgrind", "sanitizer", NULL};

static const sd_option options[] = {
    {"tool", SD_OPTION_CHOICE, "TOOL",
     "The checker; auto is sanitizer for a program built with one, and else memcheck", "auto",
     .choices = checkers},
    {"suppressions", SD_OPTION_PATH, "FILE", "A suppression file in Valgrind's format",
     .repeatable = true},
    {"skip", SD_OPTION_TEXT, "PATTERN",
     "Run programs of this name, and their children, without Valgrind", .repeatable = true},
    {"valgrind-option", SD_OPTION_TEXT, "OPTION", "Pass an option to Valgrind", .repeatable = true},
    {"timeout", SD_OPTION_DURATION, "S",
     "End the command after this long, and report the errors found until then"},
    {"read", SD_OPTION_PATH, "FILE",
     "Run nothing, and read Valgrind's XML or a log with sanitizer reports", .repeatable = true},
    {0},
};

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  if ((arguments->command != NULL) == sd_option_given(arguments, "read"))
    return sd_fail(err, SD_INVALID, "name one thing to check\n  Give -- COMMAND... or --read FILE");
  SD_AUTO_STRINGS saved = {0};
  sd_option_all(arguments, "read", &saved);
  SD_EACH(path, &saved) SD_TRY(sd_memcheck_read(*path, report, err));
  if (!arguments->command) return SD_OK;

  SD_AUTO_STRINGS suppressions = {0};
  sd_option_all(arguments, "suppressions", &suppressions);
  SD_AUTO_STRINGS skipped = {0};
  sd_option_all(arguments, "skip", &skipped);
  SD_AUTO_STRINGS passed = {0};
  sd_option_all(arguments, "valgrind-option", &passed);
  sd_memcheck_options memcheck = {SD_CHECKER_AUTO,
                                  sd_strings_argv(&suppressions),
                                  sd_strings_argv(&skipped),
                                  sd_strings_argv(&passed),
                                  INFINITY,
                                  arguments};
  if (sd_option_given(arguments, "timeout"))
    memcheck.timeout_s = sd_option_seconds(arguments, "timeout");
  for (sd_checker checker = 0; checkers[checker]; checker++)
    if (strcmp(checkers[checker], sd_option_text(arguments, "tool")) == 0)
      memcheck.checker = checker;
  return sd_memcheck_run(arguments->command, &memcheck, report, err);
}

static const sd_tool memcheck_tool = {
    .command =
        {.name = "memcheck",
         .usage = "(-- COMMAND... | --read FILE)",
         .summary =
             "Find memory errors and data races in a process tree, one finding for each cause",
         .description = "Runs every process of the tree under Valgrind, or under the sanitizers "
                        "that it was built\n"
                        "with. A use after free shows where the block was used, freed and "
                        "allocated, and what\n"
                        "a killed worker had found so far still counts.",
         .examples =
             "shakedown memcheck -- ./tuner --trials 5\n"
             "shakedown memcheck --tool helgrind --suppressions driver.supp -- ./pool_test\n"
             "shakedown memcheck --read asan.log",
         .options = options,
         .takes_command = true},
    .run = run,
    .check = {"memcheck", .needs = {{"command", "read"}}}};
SD_REGISTER_TOOL(memcheck_tool)
