// reader.h: the thread that takes in what a job prints and sends, counts its trials, follows its
// phases, and tells the monitors.
#pragma once

#include "watch/channel.h"
#include "watch/marks.h"
#include "watch/output.h"
#include "watch/runner.h"

typedef struct sd_reader {
  sd_runner *runners;
  size_t runner_count;
  sd_output output;
  sd_channel *channel;
  sd_wakeup wakeup;
  pthread_t thread;
  bool has_thread, has_pattern;
  regex_t pattern;
  sd_mark_reader lines[SD_STREAMS];
  atomic_int keeper; // 0 until the job runs
  atomic_bool stops;
  _Atomic uint64_t trials;
  pthread_mutex_t phase_lock;
  sd_strings phases; // the outermost first
  atomic_bool phases_frozen;
} sd_reader;

// A closed reader, on which all of these may be called too.
sd_reader sd_reader_of(sd_runner *runners, size_t runner_count);
// Adds its pipes to the job's options, and the channel to its environment. `mark` may be NULL.
// Close the reader whatever the status.
SD_MUST_USE sd_status sd_reader_open(sd_reader *reader, const char *mark, bool reads_errors,
                                     sd_spawn_options *job, sd_strings *environment, sd_error *err);
// Once the job runs and the monitors have started.
void sd_reader_begin(sd_reader *reader, const sd_job *job);

// Any thread may ask. The caller frees the result, which may be NULL.
char *sd_reader_phase(sd_reader *reader);
// A job that is being ended leaves its phases as it cleans up.
void sd_reader_freeze_phases(sd_reader *reader);

// Reads what is left, and ends the thread. False if it is still in a monitor at the deadline.
bool sd_reader_stop(sd_reader *reader, sd_deadline deadline);
// Only once it has stopped and its output is flushed.
void sd_reader_close(sd_reader *reader);
