// chart.h: line charts as inline SVG. A line that never leaves zero is left out.
#pragma once

#include "base/json.h"

// A leak's "series": a chart for each kind of resource. An axis that starts at zero keeps noise
// small; one that does not shows slow growth on a large base.
void sd_draw_series(const json_t *series, bool from_zero, sd_buffer *out);
// A campaign's "coverage": a chart for each target, with a line for each engine and shard.
void sd_draw_coverage(const json_t *coverage, sd_buffer *out);
