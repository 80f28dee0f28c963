// outputs.h: the report options that every command has, and writing what they ask for.
#pragma once

#include "base/options.h"
#include "report/report.h"

extern const sd_option sd_output_options[];

// Refuses, before the run, a report path that could not be written after it.
SD_MUST_USE sd_status sd_outputs_check(const sd_arguments *arguments, sd_error *err);
// Writes every file that was asked for, and flushes standard output. With `show` it prints the text
// on standard error, unless that was asked for elsewhere. After a failure it still tries the rest.
SD_MUST_USE sd_status sd_outputs_write(const sd_arguments *arguments, const sd_report *report,
                                       bool show, sd_error *err);
