// chart.h: line charts as inline SVG. A line that never leaves zero is left out.
#pragma once

#include "report/evidence.h"

// A finding's series: a chart for each kind of resource, of what each line gained since its start.
void sd_draw_growth(const sd_plots *series, sd_buffer *out);
// A report's series: a chart for each. Its axis starts at zero, which keeps noise small.
void sd_draw_totals(const sd_plots *series, sd_buffer *out);
// A chart for each target, with a line for each engine and shard.
void sd_draw_coverage(const sd_coverage_curves *coverage, sd_buffer *out);
