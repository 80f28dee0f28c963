// pattern.h: test data in which no stretch repeats, so that a misplaced byte shows where it is
// from.
#pragma once

#include "base/bytes.h"

// The caller frees it. The same seed gives the same bytes.
sd_buffer sd_pattern(uint64_t seed, size_t size);
// What the probe's kernel makes of these bytes.
void sd_pattern_add_one(sd_buffer *pattern);

// NULL if they are equal; otherwise a sentence on how they differ, which the caller frees.
char *sd_describe_difference(sd_bytes got, sd_bytes expected);
