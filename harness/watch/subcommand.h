// subcommand.h: another shakedown command, run as a user would run it, in a job of its own.
// Its crash costs the caller nothing, and whatever it starts ends with it.
#pragma once

#include "process/job.h"
#include "report/report.h"

typedef struct sd_subcommand sd_subcommand;

// Runs `shakedown WORDS...`; `words` ends with NULL. It has no input, a temporary folder of its
// own, and a process group of its own, so an interrupt reaches only the caller. `directory` and
// `env` are as in sd_spawn_options.
SD_MUST_USE sd_status sd_subcommand_start(const char *const *words, const char *directory,
                                          const char *const *env, sd_subcommand **out,
                                          sd_error *err);
void sd_subcommand_free(sd_subcommand *subcommand);
SD_DEFINE_AUTO(sd_subcommand, sd_subcommand_free)

// Borrowed: for polling, waiting and signalling.
sd_job *sd_subcommand_job(sd_subcommand *subcommand);

// Ends the job and returns its report, which the caller owns. If it wrote none, the report is
// inconclusive and says why.
sd_report *sd_subcommand_finish(sd_subcommand *subcommand);

// Appends the last `size_max` bytes of its standard output and error.
void sd_subcommand_output(const sd_subcommand *subcommand, size_t size_max, sd_buffer *out);
