// probe.h: black-box checks of an RPC server or tracker. Each causes one everyday fault, and then
// proves that a fresh client can measure and gets the right bytes.
#pragma once

#include <dlpack/dlpack.h>

#include "base/net.h"
#include "report/report.h"

// Strings are borrowed for the run. NULL and 0 mean "not given".
typedef struct sd_probe_settings {
  sd_address address; // of the server, or of the tracker
  bool through_tracker;
  const char *key; // never NULL
  bool allow_remote;
  const char *start;         // a shell command that runs the server
  const char *start_tracker; // one that runs the tracker
  double recovery_s;         // 0 leaves each check its own limit
  double wait_s;             // for a turn at a busy server, and for a started one to come up
  const char *const *only;   // names of checks, ending with NULL
  bool with_long;            // also the checks that take over a minute
  const char *kernel_path;   // NULL for the installed kernel
  bool without_kernel;
  DLDevice accelerator; // a type of 0 takes the first that the server has
  size_t soak_connections;
  bool has_seed;
  uint64_t seed;
  double time_s;      // for which to run sequences, in place of the checks that are not named
  const char *steps;  // one sequence, as a finding prints it
  const char *repeat; // the command line that a finding's --only is appended to
} sd_probe_settings;

// SD_INVALID for bad settings, which include an address that is not loopback. Nothing is connected
// to or looked up.
SD_MUST_USE sd_status sd_probe_check_settings(const sd_probe_settings *settings, sd_error *err);
// Checks the settings first. Blocks until the checks are done or an interrupt comes.
SD_MUST_USE sd_status sd_probe_run(const sd_probe_settings *settings, sd_report *report,
                                   sd_error *err);

// Adds the table of checks, with what each does and needs.
void sd_probe_list(sd_report *report);
