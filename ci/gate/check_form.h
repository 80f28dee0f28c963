// check_form.h: how a command is written as a check of the gate file, beyond its option table.
#pragma once

#include "base/error.h"

enum { SD_CHECK_NEEDS_MAX = 3, SD_CHECK_ADDRESSES_MAX = 3 };

typedef struct sd_check_form {
  const char *key;                                   // NULL for a command that is not a check
  const char *operands_key;                          // for one that takes operands and no command
  const char *needs[SD_CHECK_NEEDS_MAX][2];          // exactly one key of each row must be given
  const char *addresses[SD_CHECK_ADDRESSES_MAX + 1]; // options that take HOST:PORT
  bool diagnoses_at_timeout; // so the check's budget serves as its --timeout
  // Refuses an operand that names nothing, whatever earlier checks may make. May be NULL.
  sd_status (*check_operand)(const char *operand, sd_error *err);
} sd_check_form;
