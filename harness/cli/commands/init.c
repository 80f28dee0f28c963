#include "ci/gate/init.h"

#include "base/file.h"
#include "ci/gate/plan.h"
#include "cli/tool.h"

static sd_status run_init(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  if (!arguments->command)
    return sd_fail(err, SD_INVALID, "no command is given\n  Write: shakedown init -- COMMAND...");
  char program[PATH_MAX];
  if (sd_find_program(arguments->command[0], program, err) != SD_OK)
    return err->status = SD_INVALID;
  if (access(SD_GATE_FILE, F_OK) == 0 && !sd_option_given(arguments, "force"))
    return sd_fail(err, SD_INVALID,
                   SD_GATE_FILE " is there already\n  Edit it, or replace it with --force");
  SD_AUTO_BUFFER text = {0};
  SD_TRY(sd_first_gate_file(arguments->command, sd_option_text(arguments, "mark"), &text, err));
  if (sd_write_file(SD_GATE_FILE, sd_buffer_bytes(&text), err) != SD_OK)
    return err->status = SD_INVALID;
  fprintf(stderr, "Wrote " SD_GATE_FILE ". Run its checks with: shakedown gate\n");
  return SD_OK;
}

static const sd_option init_options[] = {
    {"mark", SD_OPTION_REGEX, "REGEX",
     .help = "The command prints a line that matches after each trial, so growth can be an error"},
    {"force", SD_OPTION_FLAG, .help = "Replace an existing " SD_GATE_FILE},
    {0},
};

static const sd_tool init_tool = {
    .command = {.name = "init",
                .usage = "-- COMMAND...",
                .summary = "Write a first " SD_GATE_FILE " for a command",
                .description = "Its one check is `run`, for hangs and growth. The file goes in the "
                               "current folder. The command is not run.",
                .examples = "shakedown init -- python3 tune.py\n"
                            "shakedown init --mark '^trial' -- python3 tune.py",
                .options = init_options,
                .takes_command = true},
    .run = run_init,
    .is_quiet = sd_always,
};
SD_REGISTER_TOOL(init_tool)
