// init.h: a first gate file for a command.
#pragma once

#include "base/bytes.h"

// `command` ends with NULL. A NULL `mark` is written as a comment.
// SD_INVALID if a word is not UTF-8, which YAML cannot hold.
SD_MUST_USE sd_status sd_first_gate_file(const char *const *command, const char *mark,
                                         sd_buffer *out, sd_error *err);
