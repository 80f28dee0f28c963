#include "runtime/rpc/server/dialer.h"

static const double connect_patience_s = 10, pause_step_s = 0.1;
enum { PAUSE_STEPS_MAX = 10 };

mrt_dialer mrt_dialer_make(const char *role, const sd_address *address,
                           const mrt_transport *transport, FILE *log) {
  return (mrt_dialer){role, *address, log, {transport, -1}};
}

void mrt_dialer_watch(mrt_dialer *dialer, mrt_watches *watches) {
  dialer->slot = 0;
  if (dialer->connected) dialer->slot = mrt_watch_connection(watches, &dialer->connection);
  else if (dialer->connection.fd >= 0)
    dialer->slot = mrt_watch(watches, dialer->connection.fd, POLLOUT);
  mrt_watch_time(watches, dialer->deadline);
}

static sd_status advance(mrt_dialer *dialer, const mrt_watches *watches, sd_error *err) {
  const mrt_transport *transport = dialer->connection.transport;
  int *fd = &dialer->connection.fd;
  if (*fd >= 0 && mrt_events(watches, dialer->slot))
    return transport->connect_finish(transport, *fd, err);
  if (!mrt_transport_passed(transport, dialer->deadline)) return SD_NEED_MORE;
  if (*fd >= 0) return sd_fail(err, SD_TIMEOUT, "no answer within %g s", connect_patience_s);
  SD_TRY(transport->connect_start(transport, &dialer->address, fd, err));
  dialer->deadline = mrt_transport_deadline(transport, connect_patience_s);
  return SD_NEED_MORE;
}

bool mrt_dialer_connect(mrt_dialer *dialer, const mrt_watches *watches) {
  sd_error err;
  sd_status status = advance(dialer, watches, &err);
  dialer->connected = status == SD_OK;
  if (dialer->connected) dialer->deadline = SD_NO_DEADLINE;
  else if (status != SD_NEED_MORE) mrt_dialer_fail(dialer, &err);
  return dialer->connected;
}

void mrt_dialer_fail(mrt_dialer *dialer, const sd_error *cause) {
  if (dialer->failures == 0)
    mrt_log(dialer->log, "cannot reach the %s at %s, and will keep trying: %s", dialer->role,
            sd_address_format(&dialer->address).text, cause->message);
  if (dialer->failures < PAUSE_STEPS_MAX) dialer->failures++;
  mrt_connection_close(&dialer->connection);
  dialer->connected = false;
  dialer->deadline =
      mrt_transport_deadline(dialer->connection.transport, dialer->failures * pause_step_s);
}

int mrt_dialer_detach(mrt_dialer *dialer) {
  dialer->connected = false;
  dialer->slot = 0;
  dialer->failures = 0;
  dialer->deadline = MRT_NO_WAIT;
  return mrt_connection_detach(&dialer->connection);
}
