// channel.h: how a job tells its watch that a trial has ended, or that a phase begins or ends.
// The protocol is in docs/run.md. Use a channel from one thread.
#pragma once

#include "base/bytes.h"
#include "base/memory.h"

#define SD_CHANNEL_VARIABLE "SHAKEDOWN_CHANNEL"
enum { SD_PHASE_NAME_MAX = 1000 };

typedef enum sd_request { SD_REQUEST_MARK, SD_REQUEST_BEGIN, SD_REQUEST_END } sd_request;

// Any other request: a word and the rest of its line, which a monitor may know.
typedef struct sd_question {
  const char *word, *argument; // never NULL
  bool is_known;               // set by whoever takes it
  sd_buffer answer;            // one line, if there is more to say than "ok"
} sd_question;

typedef struct sd_channel_handler {
  // Returns NULL, or why it refuses. `name` is the phase's, for SD_REQUEST_BEGIN.
  const char *(*obey)(void *context, sd_request request, const char *name);
  void (*ask)(void *context, sd_question *question);
  void *context;
} sd_channel_handler;

typedef struct sd_channel sd_channel;

SD_MUST_USE sd_status sd_channel_open(sd_channel **out, sd_error *err);
// Accepts NULL.
void sd_channel_close(sd_channel *channel);
// "SHAKEDOWN_CHANNEL=...", for the job's environment.
const char *sd_channel_setting(const sd_channel *channel);
// Readable when there is something to serve.
int sd_channel_fd(const sd_channel *channel);
// Answers the requests that have come, without blocking. It takes them from processes of our own
// user, and from the descendants of `keeper`.
void sd_channel_serve(sd_channel *channel, pid_t keeper, const sd_channel_handler *handler);

// The job's side: sends one request and waits for its answer. Outside a watch it does nothing.
SD_MUST_USE sd_status sd_channel_send(sd_request request, const char *name, sd_error *err);
