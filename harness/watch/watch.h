// watch.h: one watch over one job: its start, output, signals, marks, timeout and end.
#pragma once

#include "base/options.h"
#include "watch/monitor.h"

// Strings are borrowed for the call.
typedef struct sd_watch_options {
  const char *const *command; // ends with NULL
  const char *mark;           // a POSIX extended expression for the line that ends a trial, or NULL
  bool reads_errors;          // monitors get the job's standard error even without a mark
  double timeout_s;           // after which the job counts as hung; INFINITY for none
  double duration_s;          // after which it is ended with no blame; INFINITY for none
  double linger_s;            // that processes which outlive the command get to finish
  double last_look_s;    // the longest that a monitor can keep a job past its end; 0 for the usual
  bool cuda;             // preload the library that watches CUDA's driver
  bool logs_opencl;      // load the layer that logs OpenCL's launches; `cuda` implies it
  bool keep;             // leave the job's processes running at the end
  bool hides_status;     // print no status line, even on a terminal
  const char *directory; // of the job, or NULL for ours
  // If not 0 the job runs apart: all that it prints goes here, it has no input and a process group
  // of its own, and the watch prints nothing. Not with `mark` or `reads_errors`.
  int output_fd;
  // If set, this is the only job of the process that has these arguments: see inherited.h.
  const sd_arguments *arguments;
} sd_watch_options;

enum { SD_MONITORS_MAX = 4 };

// Runs the command to its end under the monitors, which it takes over, and adds what they find to
// the report. It catches interrupts and passes signals on: see process/interrupt.h. A failure means
// that the command was not run.
SD_MUST_USE sd_status sd_watch_job(const sd_watch_options *options, const sd_monitor *monitors,
                                   size_t monitor_count, sd_report *report, sd_error *err);
