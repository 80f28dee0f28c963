#include "cli/tool.h"
#include "fuzz/fuzz.h"

static const sd_option options[] = {
    {"point", SD_OPTION_TEXT, "POINT", .help = "Run this point alone"},
    {"list", SD_OPTION_FLAG, .help = "List the points, and run none"},
    {"every", SD_OPTION_INTEGER, "N", .min = 1, .fallback = "1",
     .help = "Run a fixed sample of about one point in N"},
    {"jobs", SD_OPTION_INTEGER, "N", .min = 1, .max = 256,
     .help = "How many run at once; without it, one for each core"},
    {"defect", SD_OPTION_TEXT, "ID", .help = "Switch on a defect of the reference runtime"},
    {0}};

static sd_status run(const sd_arguments *arguments, sd_report *report, sd_error *err) {
  sd_sweep_options sweep = {.point = sd_option_text(arguments, "point"),
                            .defect = sd_option_text(arguments, "defect"),
                            .every = (size_t)sd_option_integer(arguments, "every"),
                            .jobs = (int)sd_option_integer(arguments, "jobs"),
                            .list_to = sd_only_lists(arguments) ? stdout : NULL};
  return sd_fuzz_sweep(&sweep, report, err);
}

static const sd_tool fuzz_sweep = {
    .command = {.name = "fuzz sweep",
                .usage = "",
                .summary = "Fail each allocation and system call of a whole measurement in turn",
                .description =
                    "The reference runtime builds and measures candidates, locally and through a "
                    "tracker and a server. Each call of each process fails once, and from then on, "
                    "and must give a clean error with no leak and no hang. EINTR and short "
                    "transfers must change nothing at all.",
                .examples = "shakedown fuzz sweep --every 20\n"
                            "shakedown fuzz sweep --point local:main:alloc:40:onwards",
                .options = options},
    .run = run,
    .is_quiet = sd_only_lists};
SD_REGISTER_TOOL(fuzz_sweep)
