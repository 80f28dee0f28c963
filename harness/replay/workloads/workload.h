// workload.h: a workload is a command named after its failure mode, in a file of its own.
// It is an ordinary user of the runtime: it never asks which defect is on.
#pragma once

#include "runtime/program/command.h"

// MRT_WORKLOAD("stale-stream", "what it does", run, options), with NULL for no options.
#define MRT_WORKLOAD(id, what_it_does, function, option_table)                                     \
  static const mrt_command workload = {                                                            \
      .command = {.name = (id), .summary = (what_it_does), .options = (option_table)},             \
      .run = (function)};                                                                          \
  MRT_REGISTER_COMMAND(workload)
