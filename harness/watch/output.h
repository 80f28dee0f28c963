// output.h: reads what a job prints, and passes it on unchanged. One thread reads; any may say.
#pragma once

#include <poll.h>

#include "watch/monitor.h"
#include "watch/writer.h"

typedef struct sd_output_stream {
  int from, job_end; // of its pipe; -1 if the job writes there itself
  sd_writer *writer;
  uint8_t *buffer;
  bool error_told;
} sd_output_stream;

typedef struct sd_output {
  sd_output_stream streams[SD_STREAMS]; // standard error, then standard output
} sd_output;

// Call it before opening anything. It fills those of the standard descriptors that are closed, so
// that no file of ours takes their place. Writing to them still fails, and a job finds them closed.
void sd_reserve_standard_descriptors(void);

// Points the first `count` of the job's streams at pipes. Where ours go to one place they share a
// pipe, so that their order is kept. `room` is given when sd_output_poll_set has news. Close the
// output whatever the status.
SD_MUST_USE sd_status sd_output_open(sd_output *output, size_t count, sd_wakeup room,
                                     sd_spawn_options *job, sd_error *err);
// Closes the job's ends, once it has been started.
void sd_output_started(sd_output *output);

// Leaves out a stream whose reader is behind, so that the job blocks as it would alone, and closes
// one whose reader has gone, so that the job's next write fails.
void sd_output_poll_set(sd_output *output, struct pollfd out[SD_STREAMS]);
// Empties one pipe without blocking, and passes the bytes on. They are borrowed until the next
// call.
sd_bytes sd_output_relay(sd_output *output, size_t index);
void sd_output_say(sd_output *output, const char *lines);

// Waits for our readers, and reports any output that was lost. Once `deadline` has passed or after
// an interrupt, it gives up on a reader that takes nothing, and returns false.
bool sd_output_flush(sd_output *output, sd_deadline deadline, int64_t interrupts_from_ns,
                     bool job_was_cut_short, sd_report *report);
// For a job that is left running: starts a cat for each pipe, which ends with the job.
void sd_output_hand_over(sd_output *output);
// Only after a successful flush.
void sd_output_close(sd_output *output);
