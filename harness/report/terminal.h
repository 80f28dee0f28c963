// terminal.h: reports as text for people. What is too long to read is cut short, and says so.
#pragma once

#include "report/screen.h"

void sd_render_finding(const sd_screen *screen, const sd_finding *finding);
// Ends with the verdict, which is what stays in view.
void sd_render_report(const sd_screen *screen, const sd_report *report);

// On standard error.
SD_MUST_USE sd_status sd_print_report(const sd_report *report, sd_error *err);
