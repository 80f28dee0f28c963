// graph_layout.h: a wait graph of any size, reduced to a column of boxes that a person can follow.
//
// Nodes with the same name, place and neighbours become one box. If too many remain, those nearest
// the culprit stay, and an arrow stands for each stretch that was left out.
#pragma once

#include "report/evidence.h"

enum { SD_BOXES_MAX = 20, SD_ARROWS_MAX = 6 };

typedef struct sd_arrow {
  size_t to;         // a box
  const char *label; // borrowed; may be NULL
  bool ring;
  size_t skipped; // waits that it passes through
} sd_arrow;

typedef struct sd_box {
  const sd_picture_node *node; // borrowed: the first of `count`
  size_t count;
  bool ring;
  sd_arrow arrows[SD_ARROWS_MAX]; // one to the next box, if any, comes last
  size_t arrow_count;
  size_t lane; // beside the column, from 1, of the arrows that come from afar; 0 if none do
} sd_box;

typedef struct sd_graph_layout {
  sd_box boxes[SD_BOXES_MAX]; // a box comes before what it waits for, where it can
  size_t count;
  size_t lanes;
  size_t left_out; // nodes in no box
} sd_graph_layout;

// Whatever in the picture makes no sense is ignored.
void sd_lay_out_graph(const sd_picture *picture, sd_graph_layout *out);
