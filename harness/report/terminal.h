// terminal.h: reports as text for people.
#pragma once

#include <stdio.h>

#include "core/report.h"

void sd_print_finding(const sd_finding *finding, FILE *to);
void sd_print_report(const sd_report *report, FILE *to);
