// graph.h: a hang's wait graph as inline SVG, with the ring and the culprit marked.
#pragma once

#include "report/evidence.h"

// Appends nothing for a graph without nodes.
void sd_draw_graph(const sd_picture *graph, sd_buffer *out);
