// spawner.h: where a server's sessions run, as one table. A spawner runs one session at a time.
#pragma once

#include "runtime/rpc/server/service.h"

typedef struct mrt_spawner mrt_spawner;

struct mrt_spawner {
  // Borrows `fd` until `step` reports the end.
  sd_status (*start)(mrt_spawner *self, int fd, const mrt_session_terms *terms, sd_error *err);
  void (*watch)(mrt_spawner *self, mrt_watches *watches);
  // As mrt_service_run, without waiting. At the end, all that the session held has been released.
  sd_status (*step)(mrt_spawner *self, const mrt_watches *watches, sd_error *err);
  // Ends the session at once. The next step reports a failure.
  void (*kill)(mrt_spawner *self);
  // Also ends a session that still runs.
  void (*destroy)(mrt_spawner *self);
  mrt_session_state *state;
};

// Both borrow `options`, and return NULL when memory runs out.
mrt_spawner *mrt_inline_spawner_new(const mrt_server_options *options);
mrt_spawner *mrt_process_spawner_new(const mrt_server_options *options);
