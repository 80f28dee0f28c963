#include "cli/tool.h"
#include "watch/channel.h"

static const sd_option options[] = {
    {"begin", SD_OPTION_TEXT, "NAME", "Begin a phase of this name, in place of ending a trial"},
    {"end", SD_OPTION_FLAG, NULL, "End the phase that began last, in place of ending a trial"},
    {0},
};

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  const char *name = sd_option_text(arguments, "begin");
  bool ends = sd_option_given(arguments, "end");
  if (name && ends)
    return sd_fail(err, SD_INVALID, "--begin and --end are both given\n  Send one at a time");
  return sd_channel_send(name   ? SD_REQUEST_BEGIN
                         : ends ? SD_REQUEST_END
                                : SD_REQUEST_MARK,
                         name, err);
}

static const sd_tool mark_tool = {
    .command = {.name = "mark",
                .summary = "From inside a watched job: end a trial, or begin or end a phase",
                .description = "It returns once the watch has taken note. In a job that is not "
                               "watched it does nothing.",
                .examples = "shakedown mark\nshakedown mark --begin build\nshakedown mark --end",
                .options = options},
    .run = run,
    .is_quiet = sd_always};
SD_REGISTER_TOOL(mark_tool)
