#include <errno.h>
#include <sys/socket.h>

#include "base/io.h"
#include "runtime/rpc/transport.h"

static int64_t socket_now_ns(const mrt_transport *self) { return sd_now_ns(); }

static sd_status socket_listen(const mrt_transport *self, sd_address *address, int *fd,
                               sd_error *err) {
  return sd_listen(address, fd, err);
}

static sd_status socket_accept(const mrt_transport *self, int listener, int *fd, sd_address *peer,
                               sd_error *err) {
  return sd_accept(listener, MRT_NO_WAIT, fd, peer, err);
}

static sd_status socket_connect_start(const mrt_transport *self, const sd_address *address, int *fd,
                                      sd_error *err) {
  return sd_connect_start(address, fd, err);
}

static sd_status socket_connect_finish(const mrt_transport *self, int fd, sd_error *err) {
  return sd_connect_finish(fd, err);
}

static sd_status socket_wait(const mrt_transport *self, int fd, short events, sd_deadline deadline,
                             sd_error *err) {
  if (deadline.ns == MRT_NO_WAIT.ns) return mrt_timed_out(err);
  return sd_wait_fd(fd, events, deadline, err);
}

// ETIMEDOUT here is a peer that stopped answering keep-alive probes, not our deadline.
static sd_status connection_lost(sd_error *err) {
  sd_error_set_errno(err, "the connection was lost");
  return err->status = SD_CLOSED;
}

// Without a deadline a call blocks in recv itself. With one it tries before it polls: the reply is
// often there already, and otherwise the attempt only overlaps the peer's work.
static sd_status socket_receive(const mrt_transport *self, int fd, void *data, size_t size,
                                sd_deadline deadline, size_t *got, sd_error *err) {
  int flags = sd_deadline_is_none(deadline) ? 0 : MSG_DONTWAIT;
  for (;;) {
    ssize_t count = recv(fd, data, size, flags);
    if (count == 0) return sd_fail(err, SD_CLOSED, "the peer closed the connection");
    if (count > 0) {
      *got = (size_t)count;
      return SD_OK;
    }
    if (errno == EAGAIN) SD_TRY(socket_wait(self, fd, POLLIN, deadline, err));
    else if (errno != EINTR) return connection_lost(err);
  }
}

static sd_status socket_send(const mrt_transport *self, int fd, const struct iovec *pieces,
                             size_t count, sd_deadline deadline, size_t *sent, sd_error *err) {
  int flags = MSG_NOSIGNAL | (sd_deadline_is_none(deadline) ? 0 : MSG_DONTWAIT);
  struct msghdr message = {.msg_iov = (struct iovec *)pieces, .msg_iovlen = count};
  for (;;) {
    ssize_t accepted = count == 1 ? send(fd, pieces->iov_base, pieces->iov_len, flags)
                                  : sendmsg(fd, &message, flags);
    if (accepted >= 0) {
      *sent = (size_t)accepted;
      return SD_OK;
    }
    if (errno == EAGAIN) SD_TRY(socket_wait(self, fd, POLLOUT, deadline, err));
    else if (errno != EINTR) return connection_lost(err);
  }
}

static void socket_close(const mrt_transport *self, int fd) { close(fd); }

const mrt_transport mrt_sockets = {
    .now_ns = socket_now_ns,
    .listen = socket_listen,
    .accept = socket_accept,
    .connect_start = socket_connect_start,
    .connect_finish = socket_connect_finish,
    .receive = socket_receive,
    .send = socket_send,
    .wait = socket_wait,
    .close = socket_close,
};
