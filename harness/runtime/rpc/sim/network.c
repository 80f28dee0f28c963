#include "runtime/rpc/sim/network.h"

#include <assert.h>
#include <errno.h>

enum { FIRST_FREE_PORT = 20000 };

static sd_status fail_with(int code, const char *call, sd_error *err) {
  errno = code;
  return sd_fail_errno(err, "%s", call);
}

// Using a closed descriptor is a bug that real sockets would hide.
static mrt_sim_socket *socket_of(const mrt_sim_network *network, int fd) {
  assert(fd >= 0 && fd < MRT_SIM_SOCKETS_MAX && network->sockets[fd].state != MRT_SIM_FREE);
  return (mrt_sim_socket *)&network->sockets[fd];
}

// The oldest socket in that state at that port, or -1.
static int find_socket(const mrt_sim_network *network, mrt_sim_state state, uint16_t port) {
  int found = -1;
  for (int fd = 0; fd < network->socket_count; fd++) {
    const mrt_sim_socket *each = &network->sockets[fd];
    if (each->state != state || each->port != port) continue;
    if (found < 0 || each->serial < network->sockets[found].serial) found = fd;
  }
  return found;
}

static int new_socket(mrt_sim_network *network, mrt_sim_state state, uint16_t port) {
  for (int fd = 0; fd < MRT_SIM_SOCKETS_MAX; fd++) {
    if (network->sockets[fd].state != MRT_SIM_FREE) continue;
    network->sockets[fd] = (mrt_sim_socket){state, port, ++network->activity};
    if (fd >= network->socket_count) network->socket_count = fd + 1;
    return fd;
  }
  return -1;
}

static size_t unread(const mrt_sim_socket *socket) { return socket->received.size - socket->taken; }

static void sim_close(const mrt_transport *self, int fd) {
  mrt_sim_network *network = self->state;
  mrt_sim_socket *socket = socket_of(network, fd);
  for (int waiting; socket->state == MRT_SIM_LISTENING &&
                    (waiting = find_socket(network, MRT_SIM_UNACCEPTED, socket->port)) >= 0;)
    sim_close(self, waiting);
  if (socket->peer) {
    socket->peer->peer = NULL;
    if (unread(socket) > 0) socket->peer->was_reset = true;
  }
  sd_buffer_free(&socket->received);
  *socket = (mrt_sim_socket){0};
  network->activity++;
}

short mrt_sim_events(const mrt_sim_network *network, int fd, short wanted) {
  const mrt_sim_socket *socket = socket_of(network, fd);
  if (socket->state == MRT_SIM_LISTENING) return socket->backlog > 0 ? POLLIN : 0;
  int events = socket->peer ? 0 : POLLIN | POLLOUT | POLLRDHUP;
  if (unread(socket) > 0) events |= POLLIN;
  if (socket->peer && unread(socket->peer) < MRT_SIM_WINDOW) events |= POLLOUT;
  return (short)((events & wanted) | (socket->was_reset ? POLLHUP | POLLERR : 0));
}

static int64_t sim_now_ns(const mrt_transport *self) {
  return ((const mrt_sim_network *)self->state)->now_ns;
}

static sd_status sim_listen(const mrt_transport *self, sd_address *address, int *fd,
                            sd_error *err) {
  mrt_sim_network *network = self->state;
  uint16_t port = address->port ? address->port : FIRST_FREE_PORT;
  for (; find_socket(network, MRT_SIM_LISTENING, port) >= 0; port++)
    if (address->port) return fail_with(EADDRINUSE, "listen", err);
  address->port = port;
  *fd = new_socket(network, MRT_SIM_LISTENING, port);
  return *fd < 0 ? fail_with(EMFILE, "listen", err) : SD_OK;
}

static sd_status sim_accept(const mrt_transport *self, int listener, int *fd, sd_address *peer,
                            sd_error *err) {
  mrt_sim_network *network = self->state;
  mrt_sim_socket *listening = socket_of(network, listener);
  *fd = -1;
  if (listening->backlog == 0) return mrt_timed_out(err);
  listening->backlog--;
  *fd = find_socket(network, MRT_SIM_UNACCEPTED, listening->port);
  network->sockets[*fd].state = MRT_SIM_OPEN;
  network->activity++;
  if (peer) *peer = SD_LOOPBACK((uint16_t)*fd);
  return SD_OK;
}

static sd_status sim_connect_start(const mrt_transport *self, const sd_address *address, int *fd,
                                   sd_error *err) {
  mrt_sim_network *network = self->state;
  *fd = -1;
  int listener = find_socket(network, MRT_SIM_LISTENING, address->port);
  if (listener < 0) return fail_with(ECONNREFUSED, "connect", err);
  int near = new_socket(network, MRT_SIM_OPEN, 0);
  int far = new_socket(network, MRT_SIM_UNACCEPTED, address->port);
  if (far < 0) {
    if (near >= 0) sim_close(self, near);
    return fail_with(EMFILE, "connect", err);
  }
  network->sockets[listener].backlog++;
  network->sockets[near].peer = &network->sockets[far];
  network->sockets[far].peer = &network->sockets[near];
  *fd = near;
  return SD_OK;
}

static sd_status sim_connect_finish(const mrt_transport *self, int fd, sd_error *err) {
  return SD_OK;
}

static sd_status sim_receive(const mrt_transport *self, int fd, void *data, size_t size,
                             sd_deadline deadline, size_t *got, sd_error *err) {
  mrt_sim_network *network = self->state;
  SD_TRY(self->wait(self, fd, POLLIN, deadline, err));
  mrt_sim_socket *socket = socket_of(network, fd);
  network->activity++;
  if (unread(socket) == 0 && socket->was_reset)
    return fail_with(ECONNRESET, "the connection was lost", err);
  if (unread(socket) == 0) return sd_fail(err, SD_CLOSED, "the peer closed the connection");
  *got = size < unread(socket) ? size : unread(socket);
  memcpy(data, socket->received.data + socket->taken, *got);
  socket->taken += *got;
  return SD_OK;
}

static void reset(mrt_sim_socket *socket) {
  socket->was_reset = socket->peer->was_reset = true;
  socket->peer->peer = NULL;
  socket->peer = NULL;
}

static sd_status sim_send(const mrt_transport *self, int fd, const struct iovec *pieces,
                          size_t count, sd_deadline deadline, size_t *sent, sd_error *err) {
  mrt_sim_network *network = self->state;
  SD_TRY(self->wait(self, fd, POLLOUT, deadline, err));
  mrt_sim_socket *socket = socket_of(network, fd);
  network->activity++;
  if (socket->peer && network->until_cut == 0) {
    network->until_cut = SIZE_MAX;
    reset(socket);
  }
  mrt_sim_socket *peer = socket->peer;
  if (!peer) return fail_with(EPIPE, "the connection was lost", err);
  sd_buffer_consume(&peer->received, peer->taken);
  peer->taken = 0;
  size_t room = MRT_SIM_WINDOW - unread(peer);
  if (network->send_max && room > network->send_max) room = network->send_max;
  if (room > network->until_cut) room = network->until_cut;
  *sent = 0;
  for (size_t i = 0; i < count; i++) {
    size_t size = pieces[i].iov_len < room - *sent ? pieces[i].iov_len : room - *sent;
    sd_buffer_append(&peer->received, pieces[i].iov_base, size);
    *sent += size;
  }
  if (network->until_cut != SIZE_MAX) network->until_cut -= *sent;
  return sd_buffer_check(&peer->received, err);
}

void mrt_sim_network_start(mrt_sim_network *network) {
  network->transport = (mrt_transport){.now_ns = sim_now_ns,
                                       .listen = sim_listen,
                                       .accept = sim_accept,
                                       .connect_start = sim_connect_start,
                                       .connect_finish = sim_connect_finish,
                                       .receive = sim_receive,
                                       .send = sim_send,
                                       .close = sim_close,
                                       .state = network};
  network->now_ns = SD_NS_PER_S;
  network->until_cut = SIZE_MAX;
}

void mrt_sim_network_free(mrt_sim_network *network) {
  for (int fd = 0; fd < network->socket_count; fd++) sd_buffer_free(&network->sockets[fd].received);
}
