// outputs.h: the report options that every command has, and writing what they ask for.
#pragma once

#include "base/options.h"
#include "report/report.h"

extern const sd_option sd_output_options[];

// Refuses, before the run, a report path that could not be written after it.
SD_MUST_USE sd_status sd_outputs_check(const sd_arguments *arguments, sd_error *err);
// Writes every file that was asked for. After a failure it still tries the others.
SD_MUST_USE sd_status sd_outputs_write(const sd_arguments *arguments, const sd_report *report,
                                       sd_error *err);
// Prints the text on standard error, unless it was asked for elsewhere.
void sd_outputs_show(const sd_arguments *arguments, const sd_report *report);
