// Runs sessions on the thread that drives the server.
#include "runtime/rpc/server/spawner.h"

typedef struct inline_spawner {
  mrt_spawner base;
  const mrt_server_options *options;
  mrt_session_state state;
  mrt_service *service;
} inline_spawner;

static sd_status start(mrt_spawner *self, int fd, const mrt_session_terms *terms, sd_error *err) {
  inline_spawner *spawner = (inline_spawner *)self;
  return mrt_service_open(spawner->options, fd, terms, self->state, &spawner->service, err);
}

static void watch(mrt_spawner *self, mrt_watches *watches) {
  const mrt_service *service = ((inline_spawner *)self)->service;
  if (service) mrt_service_watch(service, watches);
  else mrt_watch_time(watches, MRT_NO_WAIT);
}

static void end_session(mrt_spawner *self) {
  mrt_service_close(SD_MOVE(((inline_spawner *)self)->service));
}

static sd_status step(mrt_spawner *self, const mrt_watches *watches, sd_error *err) {
  mrt_service *service = ((inline_spawner *)self)->service;
  if (!service) return sd_fail(err, SD_FAILED, "the session was killed");
  sd_status status = mrt_service_run(service, MRT_NO_WAIT, err);
  if (status != SD_NEED_MORE) end_session(self);
  return status;
}

static void destroy(mrt_spawner *self) {
  end_session(self);
  free(self);
}

mrt_spawner *mrt_inline_spawner_new(const mrt_server_options *options) {
  inline_spawner *spawner = calloc(1, sizeof *spawner);
  if (!spawner) return NULL;
  spawner->base = (mrt_spawner){start, watch, step, end_session, destroy, &spawner->state};
  spawner->options = options;
  return &spawner->base;
}
