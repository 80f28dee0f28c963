// ranking.h: showing a search: while it runs, as a table, and as JSON.
#pragma once

#include <stdio.h>

#include "runtime/measure/tuning/search.h"

enum { MRT_RANKING_FORMAT = 1 };

// Set `out` and `search`, and leave the rest zero.
typedef struct mrt_status_board {
  FILE *out;
  const mrt_search *search;
  size_t built, ended;
  const mrt_trial *best;
  bool has_named_device, has_status_line;
} mrt_status_board;

// Takes what a progress function is given. A terminal gets a status line and the failures; anything
// else gets a line for each candidate.
void mrt_status_board_update(mrt_status_board *board, const mrt_trial *trial);
// Takes the status line away.
void mrt_status_board_close(mrt_status_board *board);

// The `rows_max` fastest candidates, and then how many ended in each way.
SD_MUST_USE sd_status mrt_ranking_print(FILE *out, const mrt_problem *problem,
                                        const mrt_search *search, size_t rows_max, sd_error *err);

// Every candidate: those measured, fastest first, and then the rest.
SD_MUST_USE sd_status mrt_ranking_save(const char *path, const mrt_search *search, sd_error *err);
