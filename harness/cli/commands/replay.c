#include "replay/replay.h"

#include "base/ci_log.h"
#include "base/text.h"
#include "cli/tool.h"
#include "replay/judge.h"
#include "report/terminal.h"

static const sd_option options[] = {
    {"list", SD_OPTION_FLAG, .help = "List the failure modes, and run nothing"},
    {"jobs", SD_OPTION_INTEGER, "N", .min = 1, .max = 64,
     .help = "Run this many detectors at once; without it, one for each core"},
    {"device", SD_OPTION_CHOICE, "NAME", .choices = (const char *[]){"cpu", "opencl", NULL},
     .help = "Replay the modes that depend on a device on this one: cpu or opencl"},
    {0},
};

enum { LABEL_WIDTH = 13 };

static void put_prose(const sd_screen *screen, const char *label, const char *text) {
  sd_screen_put(screen, SD_STYLE_LABEL, label);
  sd_buffer_printf(screen->out, "%*s", LABEL_WIDTH - (int)strlen(label), "");
  sd_screen_paragraph(screen, LABEL_WIDTH, SD_STYLE_PLAIN, text);
}

// On one line however long, so that it can be copied from a log.
static void put_command(const sd_screen *screen, const char *label, const char *program,
                        const sd_strings *words) {
  SD_AUTO_BUFFER command = {0};
  sd_append_command(&command, sd_strings_argv(words));
  sd_screen_put(screen, SD_STYLE_LABEL, label);
  sd_buffer_printf(screen->out, "\n  %s", program);
  sd_append_printable(screen->out, sd_buffer_bytes(&command), false);
  sd_buffer_printf(screen->out, "\n");
}

static void tell_story(const sd_replayed *replayed) {
  SD_AUTO_BUFFER text = {0};
  sd_screen screen = sd_screen_for(stderr, &text);
  sd_buffer_printf(&text, "\n");
  put_prose(&screen, "Source", replayed->mode->source);
  put_prose(&screen, "Mechanism", replayed->mode->mechanism);
  if (replayed->mode->modelled) put_prose(&screen, "Modelled", replayed->mode->modelled);
  sd_buffer_printf(&text, "\n");
  SD_EACH(finding, &replayed->twins[SD_TWIN_DEFECT].report->findings) {
    sd_render_finding(&screen, *finding);
    sd_buffer_printf(&text, "\n");
  }
  put_prose(&screen, "Cure", replayed->mode->cure);
  sd_buffer_printf(&text, "\n");
  put_command(&screen, "To see it fail by hand:", "", &replayed->twins[SD_TWIN_DEFECT].command);
  put_command(&screen, "With the cure:", "", &replayed->twins[SD_TWIN_CURED].command);
  put_command(&screen, "Under the detector:", "shakedown ",
              &replayed->twins[SD_TWIN_DEFECT].detector);
  sd_log(sd_buffer_text(&text));
}

static void print_progress(const sd_replayed *replayed) {
  fprintf(stderr, "%-30s %-9s %-17s defect %s, cure %s\n", replayed->mode->id,
          replayed->mode->detector[0], replayed->mode->kind,
          sd_replayed_outcome(replayed, SD_TWIN_DEFECT),
          sd_replayed_outcome(replayed, SD_TWIN_CURED));
}

static void print_list(const sd_replay *replay, sd_report *report) {
  sd_table *table = sd_report_add_table(report, "Failure modes",
                                        (const char *[]){"Mode", "Kind", "Source", NULL});
  SD_EACH(replayed, replay) {
    const sd_mode *mode = replayed->mode;
    SD_AUTO_FREE char *source =
        sd_format("%s%s", mode->source, mode->modelled ? " (modelled)" : "");
    sd_table_add_row(table, (const char *[]){mode->id, mode->kind, source, NULL});
    printf("%-30s %-17s %s\n", mode->id, mode->kind, source);
  }
}

static sd_status choose_modes(const sd_arguments *arguments, sd_replay *replay, sd_error *err) {
  const char *device = sd_option_text(arguments, "device");
  for (size_t i = 0; i < arguments->operand_count; i++) {
    const sd_mode *mode = NULL;
    SD_TRY(sd_mode_find(arguments->operands[i], &mode, err));
    SD_TRY(sd_replay_add(replay, mode, device, err));
  }
  for (size_t i = 0; !arguments->operand_count && i < sd_mode_count; i++)
    if (!device || sd_modes[i].any_device) SD_TRY(sd_replay_add(replay, &sd_modes[i], device, err));
  return SD_OK;
}

// A missing workload is not bad usage: the run says what it lacks.
static sd_status check_mode(const char *id, sd_error *err) {
  const sd_mode *mode = NULL;
  return sd_mode_find(id, &mode, err);
}

static sd_status check_usage(const sd_arguments *arguments, sd_error *err) {
  SD_AUTO_REPLAY replay = {0};
  return choose_modes(arguments, &replay, err) == SD_INVALID ? SD_INVALID : SD_OK;
}

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  SD_AUTO_REPLAY replay = {0};
  SD_TRY(choose_modes(arguments, &replay, err));
  if (sd_only_lists(arguments)) {
    print_list(&replay, report);
    sd_replay_judge(&replay, report);
    return SD_OK;
  }
  sd_status status = sd_replay_run(&replay, sd_option_jobs(arguments), print_progress, err);
  sd_replay_judge(&replay, report);
  if (replay.count == 1 && status == SD_OK) {
    tell_story(replay.items);
  } else {
    sd_replay_tabulate(&replay, report);
    sd_strings_add(&report->notes, "`shakedown replay ID` shows a mode's finding in full, and the "
                                   "commands that reproduce it by hand.");
  }
  return status;
}

static const sd_tool replay = {
    .command = {.name = "replay",
                .usage = "[ID...]",
                .summary = "Reproduce documented failures, and check that each is caught",
                .description = "Runs each failure mode's workload twice under the ordinary "
                               "detector: with the defect it must be caught, and with the cure it "
                               "must be clean. With one ID it shows the finding in full.",
                .examples = "shakedown replay --list\nshakedown replay unreleased-args\n"
                            "shakedown replay --json replay.json",
                .options = options,
                .operands_max = SIZE_MAX},
    .run = run,
    .is_quiet = sd_only_lists,
    .check_usage = check_usage,
    .check = {"replay", "ids", .check_operand = check_mode}};
SD_REGISTER_TOOL(replay)
