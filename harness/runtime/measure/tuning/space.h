// space.h: the candidates of a search: every combination of its parameters' values.
#pragma once

#include "base/bytes.h"

enum { MRT_SPACE_PARAMETERS_MAX = 16 };

// Zero is a space of one candidate, with no parameters.
typedef struct mrt_space {
  const char *parameters[MRT_SPACE_PARAMETERS_MAX]; // borrowed
  size_t count;
} mrt_space;

// Borrows "NAME=VALUE,VALUE...", which takes the place of any parameter of that name.
SD_MUST_USE sd_status mrt_space_set(mrt_space *space, const char *parameter, sd_error *err);

uint64_t mrt_space_size(const mrt_space *space);

// Fills `chosen` with `count` different candidates: all of them in order if there are no more than
// that, and otherwise a sample that depends only on `seed`.
void mrt_space_choose(const mrt_space *space, uint64_t seed, uint64_t *chosen, size_t count);

// The candidate's "NAME=VALUE" texts, ending with NULL, in one block for the caller to free; NULL
// when memory runs out. Candidate 0 has the first value of each parameter.
const char **mrt_space_defines(const mrt_space *space, uint64_t candidate);
