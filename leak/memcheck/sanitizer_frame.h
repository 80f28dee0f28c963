// sanitizer_frame.h: one line of a sanitizer's stack.
#pragma once

#include "process/stack.h"

// Reads "#3 0x4f1 in function file.c:12:5" and its variants, changing `line`, into which the
// frame's strings then point. False for any other line.
bool sd_sanitizer_parse_frame(char *line, sd_frame *frame, unsigned long *number);

// Cuts ":12:5" or ":12" off a place, and returns the line or 0.
int sd_sanitizer_cut_line(char *place);
