#include "runtime/rpc/listener.h"

#include <errno.h>

static const double pause_s = 0.5;

sd_status mrt_listener_open(mrt_listener *listener, const mrt_transport *transport,
                            sd_address *address, int port_end, sd_error *err) {
  if (!*address->host) *address = SD_LOOPBACK(address->port);
  int fd = -1;
  while (transport->listen(transport, address, &fd, err) != SD_OK) {
    if (err->os_error != EADDRINUSE || address->port + 1 >= port_end) return sd_error_status(err);
    address->port++;
  }
  *listener = (mrt_listener){transport, fd};
  return SD_OK;
}

void mrt_listener_close(mrt_listener *listener) {
  if (listener->transport) listener->transport->close(listener->transport, listener->fd);
  listener->transport = NULL;
}

void mrt_listener_watch(mrt_listener *listener, mrt_watches *watches) {
  bool paused = !mrt_transport_passed(listener->transport, listener->paused_until);
  listener->slot = paused ? 0 : mrt_watch(watches, listener->fd, POLLIN);
  if (paused) mrt_watch_time(watches, listener->paused_until);
}

bool mrt_listener_accept(mrt_listener *listener, const mrt_watches *watches, FILE *log,
                         mrt_connection *connection, sd_address *peer) {
  if (!mrt_events(watches, listener->slot)) return false;
  const mrt_transport *transport = listener->transport;
  *connection = (mrt_connection){transport, -1};
  sd_error err;
  sd_status status = transport->accept(transport, listener->fd, &connection->fd, peer, &err);
  if (status == SD_OK) return true;
  listener->slot = 0;
  if (status == SD_TIMEOUT) return false;
  mrt_log(log, "cannot take a connection: %s", err.message);
  listener->paused_until = mrt_transport_deadline(transport, pause_s);
  return false;
}
