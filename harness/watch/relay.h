// relay.h: reads what a command prints, and passes it on unchanged. Use it from one thread.
#pragma once

#include <poll.h>

#include "base/spawn.h"

enum { SD_RELAY_STREAMS = 2 };

// Zero is a closed relay.
typedef struct sd_relay {
  struct sd_relay_stream {
    int from, command_end, to;
  } streams[SD_RELAY_STREAMS];
  size_t count;
  uint8_t *buffer;
} sd_relay;

// Points the command's standard error at a pipe, and with `both` its standard output too. Where
// ours go to one place the two share a pipe, so that their order is kept.
SD_MUST_USE sd_status sd_relay_open(sd_relay *relay, bool both, sd_spawn_options *command,
                                    sd_error *err);
// Closes the command's ends, once it has been started.
void sd_relay_started(sd_relay *relay);
void sd_relay_close(sd_relay *relay);

// Fills in one entry for each stream. False if all have ended.
bool sd_relay_poll_set(const sd_relay *relay, struct pollfd out[SD_RELAY_STREAMS]);
// Empties one pipe without blocking. The bytes are borrowed until the next call.
sd_bytes sd_relay_read(sd_relay *relay, size_t stream);
// Blocks as the command would have. If our reader has gone, the command's next write fails too.
void sd_relay_pass_on(sd_relay *relay, size_t stream, sd_bytes bytes);
