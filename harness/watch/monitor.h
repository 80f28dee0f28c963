// monitor.h: what a watch calls to have its job examined. Any function but `finish` may be NULL.
//
// Calls to one monitor never overlap, though they come from several threads, and no monitor waits
// for another. One that crashes or runs out of memory is dropped and the job goes on: the report
// then says that it could not see.
#pragma once

#include "process/job.h"
#include "report/report.h"
#include "watch/channel.h"

typedef struct sd_watch sd_watch;

typedef struct sd_tick {
  sd_deadline next; // of the next tick; one also comes when the command exits
  bool ends_job;    // it is hung, or what outlived the command has nothing more to do
} sd_tick;

enum { SD_STREAMS = 2 };

// What the job has just printed or sent. All is borrowed for the call.
typedef struct sd_news {
  sd_bytes output[SD_STREAMS]; // standard error first; one pipe may serve for both
  uint64_t marks;              // trials that this ends
  uint64_t trials;             // ended so far
  bool by_request;             // it came through the channel, and the sender waits for the call
  const char *phase;           // the one that the job was in until now, or NULL
  bool phase_changes;          // after this call
} sd_news;

typedef enum sd_ending {
  SD_ENDING_EXIT,     // the command ended by itself
  SD_ENDING_VERDICT,  // a monitor ended it
  SD_ENDING_TIMEOUT,  // it ran out of time
  SD_ENDING_DURATION, // it had been watched for as long as was asked
  SD_ENDING_LOST,     // someone killed its keeper
} sd_ending;

typedef struct sd_monitor_ops {
  const char *subject; // what it looks for: "hangs"
  // Before the job starts. It may add "NAME=value" to the job's environment. SD_INVALID and
  // SD_NOT_FOUND refuse the whole run; after another failure the job runs without this monitor.
  sd_status (*prepare)(void *self, sd_watch *watch, sd_strings *environment, sd_error *err);
  // In the same thread, once the job runs. The job is borrowed until `finish` returns.
  void (*start)(void *self, const sd_job *job);
  // In a thread of the monitor's own, as are the later ticks and `last_look`.
  sd_tick (*tick)(void *self);
  // Before the job's output is read; `mark` then follows, even if there was none.
  void (*before_read)(void *self);
  void (*mark)(void *self, const sd_news *news);
  // While the job's processes are still there. They are ended at `deadline` regardless.
  void (*last_look)(void *self, sd_ending ending, sd_deadline deadline);
  // After the job has been ended, however that came about.
  void (*finish)(void *self, sd_ending ending, sd_report *report);
  // In place of all further calls, after a failure: it must stop holding the job up, and may not
  // allocate.
  void (*give_up)(void *self);
  void (*free)(void *self);
  // A request that the channel itself does not know. The sender waits for the call.
  void (*answer)(void *self, sd_question *question);
} sd_monitor_ops;

typedef struct sd_monitor {
  const sd_monitor_ops *ops;
  void *self;
} sd_monitor;

// A monitor may call these at any time.

// Prints whole lines on standard error while the job goes on. It never blocks. CI commands in
// the text are escaped; control characters are the caller's to remove, with sd_append_printable.
void sd_watch_say(sd_watch *watch, const char *lines);
// The phase that the job is in, or was in when its end was decided; or NULL. The caller frees it.
char *sd_watch_phase(sd_watch *watch);
// The trials that have ended.
uint64_t sd_watch_trials(const sd_watch *watch);
// Our end of a pipe through which the job's output is read, or -1. Only for fstat.
int sd_watch_output_pipe(const sd_watch *watch, size_t stream);
