// fields.h: the lines and fields of /proc's text. Pure functions that take any NUL-ended text.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// What follows `key` at the start of a line, or NULL.
const char *sd_parse_field(const char *text, const char *key);
// 0 if the field is missing.
uint64_t sd_parse_number(const char *text, const char *key, int base);

enum { SD_LINE_SIZE = 512 };
// Copies the next line, cut to fit, and moves *text past it. False at the end.
bool sd_take_line(const char **text, char line[SD_LINE_SIZE]);
// Reads a number and steps over the one character that ends it.
bool sd_take_number(const char **text, int base, uint64_t *out);
