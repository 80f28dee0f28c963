// graph.h: a hang's wait graph as inline SVG, with the ring and the culprit marked.
#pragma once

#include "base/json.h"

// Appends nothing for NULL or a graph without nodes.
void sd_draw_graph(const json_t *graph, sd_buffer *out);
