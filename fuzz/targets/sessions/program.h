// program.h: a well-behaved client that knows the right answer to each of its calls.
#pragma once

#include <limits.h>

#include "fuzz/support/target.h"
#include "runtime/rpc/client/session.h"

typedef struct client client;
struct client {
  // Set by the target: opens a session, which must succeed.
  void (*connect)(client *self);
  mrt_session_options options;

  mrt_session *session;
  char workdir[PATH_MAX]; // of this session, or else of the last one
  int files[2];           // the model: the size of each, or -1
};

// Registers what the server must have.
void sessions_set_up(void);

// Ends the session, if there is one, opens the next, and requires that the old files are gone.
void reconnect(client *self);

// An operation: any call, checked. It must leave no object behind in this process.
void make_call(void *state, sd_fuzz_input *input);
