// kinds.h: what each kind of finding means.
#pragma once

typedef struct sd_kind {
  const char *name;
  const char *meaning; // one sentence
} sd_kind;

// A NULL name ends it.
extern const sd_kind sd_kinds[];

// NULL for a kind that this release does not know.
const char *sd_kind_meaning(const char *name);
