// kinds.h: what each kind of finding means.
#pragma once

// Which failures of the command a finding accounts for, so that accepting it excuses them too.
typedef enum sd_kind_explains {
  SD_EXPLAINS_NO_FAILURE,
  SD_EXPLAINS_SIGNAL,
  SD_EXPLAINS_ANY_FAILURE
} sd_kind_explains;

typedef struct sd_kind {
  const char *name;
  const char *meaning; // one sentence
  sd_kind_explains explains;
} sd_kind;

// A NULL name ends it.
extern const sd_kind sd_kinds[];

// For a kind that this release does not know, the table's empty last row.
const sd_kind *sd_kind_named(const char *name);
