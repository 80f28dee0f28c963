#include "probe/proxy/relay.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/socket.h>

#include "base/eviction.h"

enum { READ_SIZE = 256 << 10, FRAGMENTS_MAX = 1024 };
// Without a pause the receiver would read the fragments as one.
static const double FRAGMENT_PAUSE_S = 0.0002;

static void end_with(sd_proxy_relay *relay, sd_ending ending) {
  if (relay->ending == SD_STILL_OPEN) relay->ending = ending;
}

static void close_both(sd_proxy_relay *relay) {
  sd_close(&relay->fds[SD_CLIENT]);
  sd_close(&relay->fds[SD_SERVER]);
}

static void reset_both(sd_proxy_relay *relay) {
  struct linger at_once = {.l_onoff = 1};
  for (sd_side side = 0; side < SD_SIDE_COUNT; side++)
    setsockopt(relay->fds[side], SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  close_both(relay);
}

static void give_up_connecting(sd_proxy_relay *relay) {
  end_with(relay, SD_UNREACHABLE);
  reset_both(relay);
}

void sd_proxy_relay_start(sd_proxy_relay *relay) {
  relay->start_ns = relay->active_ns = sd_now_ns();
  relay->evictable = sd_eviction_deadline(relay->start_ns, relay->fds[SD_CLIENT]);
  relay->is_connecting = true;
  if (sd_connect_start(&relay->route->target, &relay->fds[SD_SERVER], &relay->error) != SD_OK)
    give_up_connecting(relay);
}

void sd_proxy_relay_free(sd_proxy_relay *relay) {
  close_both(relay);
  sd_buffer_free(&relay->flows[SD_CLIENT].in);
  sd_buffer_free(&relay->flows[SD_SERVER].in);
  sd_rpc_follower_free(&relay->rpc);
  sd_tracker_follower_free(&relay->tracker);
  sd_strings_free(&relay->struck);
  free(relay->waiter);
  free(relay->client_name);
  free(relay->client_command);
  free(relay);
}

static void read_more(sd_proxy_relay *relay, sd_side from) {
  sd_flow *flow = &relay->flows[from];
  sd_buffer_consume(&flow->in, flow->taken);
  flow->taken = 0;
  uint8_t *room = sd_must(sd_buffer_reserve(&flow->in, READ_SIZE));
  ssize_t count = recv(relay->fds[from], room, READ_SIZE, MSG_DONTWAIT);
  if (count > 0) {
    sd_buffer_commit(&flow->in, (size_t)count);
  } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
    flow->at_end = true;
    flow->was_reset = count < 0;
    end_with(relay, from == SD_CLIENT ? SD_CLIENT_LEFT : SD_SERVER_LEFT);
    sd_trace_comment(relay->trace, relay->number, "%c %s", from == SD_CLIENT ? 'C' : 'S',
                     flow->was_reset ? "reset the connection" : "closed its end");
  }
}

static void arm(sd_proxy_relay *relay, sd_side from, const sd_piece *piece) {
  sd_flow *flow = &relay->flows[from];
  flow->effect = sd_proxy_faults_choose(relay->faults, relay->number, from, piece);
  sd_effect *effect = &flow->effect;
  if (!effect->action) return;
  uint64_t rest = piece->size - piece->offset;
  flow->bytes_until_effect = effect->inside ? rest / 2 : 0;
  if (effect->action == SD_FRAGMENT)
    flow->bytes_to_fragment =
        rest / FRAGMENTS_MAX < effect->fragment_size ? rest : effect->fragment_size * FRAGMENTS_MAX;
  SD_AUTO_BUFFER text = {0};
  const char *place = effect->action == SD_FRAGMENT ? "" : effect->inside ? " inside" : " before";
  sd_buffer_printf(&text, "%s%s: ", sd_action_name(effect->action), place);
  sd_piece_describe(piece, from, &text);
  sd_trace_comment(relay->trace, relay->number, "fault: %s", sd_buffer_text(&text));
  if (effect->action == SD_FRAGMENT) return;
  sd_strings_add(&relay->struck, "connection %" PRIu64 ", %s", relay->number,
                 sd_buffer_text(&text));
}

// False if more must be read first.
static bool observe_next(sd_proxy_relay *relay, sd_side from) {
  sd_flow *flow = &relay->flows[from];
  if (flow->taken == flow->in.size) return false;
  sd_bytes rest = {flow->in.data + flow->taken, flow->in.size - flow->taken};
  sd_piece piece;
  if (!relay->rpc.has_session) relay->session_ns = sd_now_ns();
  if (relay->route->to_tracker) sd_tracker_follower_feed(&relay->tracker, from, rest, &piece);
  else sd_rpc_follower_feed(&relay->rpc, from, rest, sd_now_ns(), &piece);
  if (piece.consumed == 0 && !flow->at_end) return false;
  if (piece.consumed == 0) piece = (sd_piece){rest.size, rest};
  sd_trace_piece(relay->trace, relay->number, from, &piece);
  if (piece.identifies) arm(relay, from, &piece);
  flow->taken += piece.consumed;
  flow->ready = piece.bytes;
  return true;
}

static void pause_flow(sd_flow *flow, double seconds) {
  flow->is_paused = true;
  flow->resume = sd_deadline_in(seconds);
}

static bool awaits_effect(const sd_flow *flow) {
  return flow->effect.action && flow->effect.action != SD_FRAGMENT;
}

static void strike(sd_proxy_relay *relay, sd_side from) {
  sd_flow *flow = &relay->flows[from];
  sd_effect effect = flow->effect;
  flow->effect.action = SD_ACTION_NONE;
  pause_flow(flow, effect.seconds);
  if (effect.action == SD_STALL) pause_flow(&relay->flows[sd_other_side(from)], effect.seconds);
  if (effect.action == SD_CUT || sd_deadline_is_none(flow->resume))
    end_with(relay, SD_FAULT_STRUCK);
  if (effect.action == SD_CUT) close_both(relay);
}

// False if the other side takes no more for now.
static bool write_some(sd_proxy_relay *relay, sd_side from) {
  sd_flow *flow = &relay->flows[from];
  size_t size = flow->ready.size;
  if (awaits_effect(flow) && size > flow->bytes_until_effect) size = flow->bytes_until_effect;
  if (flow->bytes_to_fragment && size > flow->effect.fragment_size)
    size = flow->effect.fragment_size;
  ssize_t count =
      send(relay->fds[sd_other_side(from)], flow->ready.data, size, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  // What the vanished side sent before it went must still be read and passed on.
  flow->is_broken |= count < 0;
  size_t sent = count < 0 ? size : (size_t)count;
  flow->ready = (sd_bytes){flow->ready.data + sent, flow->ready.size - sent};
  if (!relay->rpc.has_expired) relay->active_ns = sd_now_ns();
  if (awaits_effect(flow)) flow->bytes_until_effect -= sent;
  flow->bytes_to_fragment -= sent < flow->bytes_to_fragment ? sent : flow->bytes_to_fragment;
  if (flow->bytes_to_fragment) pause_flow(flow, FRAGMENT_PAUSE_S);
  return true;
}

static void pass_on(sd_proxy_relay *relay, sd_side from) {
  sd_flow *flow = &relay->flows[from];
  if (flow->is_paused && sd_deadline_passed(flow->resume)) flow->is_paused = false;
  while (!flow->is_paused && !flow->is_done && (flow->ready.size || observe_next(relay, from))) {
    if (awaits_effect(flow) && flow->bytes_until_effect == 0) strike(relay, from);
    else if (!write_some(relay, from)) return;
  }
  if (flow->is_paused || flow->is_done || !flow->at_end) return;
  flow->is_done = true;
  if (!flow->was_reset) shutdown(relay->fds[sd_other_side(from)], SHUT_WR);
}

static bool wants_input(const sd_flow *flow) {
  return !flow->at_end && !flow->is_paused && flow->ready.size == 0;
}

static bool is_stalled_for_good(const sd_proxy_relay *relay) {
  const sd_flow *flow = &relay->flows[SD_CLIENT];
  return flow->is_paused && sd_deadline_is_none(flow->resume);
}

sd_deadline sd_proxy_relay_watch(const sd_proxy_relay *relay, struct pollfd entries[2]) {
  sd_deadline next = SD_NO_DEADLINE;
  for (sd_side side = 0; side < SD_SIDE_COUNT; side++) {
    const sd_flow *from = &relay->flows[side], *to = &relay->flows[sd_other_side(side)];
    int events =
        (wants_input(from) ? POLLIN : 0) | (to->ready.size && !to->is_paused ? POLLOUT : 0);
    if (relay->is_connecting) events = side == SD_SERVER ? POLLOUT : 0;
    // Such a stall lasts until the client gives up.
    if (side == SD_CLIENT && is_stalled_for_good(relay)) events = POLLRDHUP;
    entries[side] = (struct pollfd){events ? relay->fds[side] : -1, (short)events};
    if (from->is_paused) next = sd_deadline_min(next, from->resume);
  }
  return next;
}

static void close_if_finished(sd_proxy_relay *relay) {
  for (sd_side side = 0; side < SD_SIDE_COUNT; side++) {
    const sd_flow *from = &relay->flows[side], *to = &relay->flows[sd_other_side(side)];
    if (from->is_done && (from->was_reset || to->is_broken)) reset_both(relay);
    else if (from->is_done && to->is_done) close_both(relay);
  }
}

void sd_proxy_relay_pump(sd_proxy_relay *relay, const struct pollfd entries[2]) {
  if (relay->is_connecting) {
    if (!entries[SD_SERVER].revents) return;
    relay->is_connecting = false;
    if (sd_connect_finish(relay->fds[SD_SERVER], &relay->error) != SD_OK) give_up_connecting(relay);
    else read_more(relay, SD_CLIENT); // at once, or a client that has greeted could pass for silent
  }
  if (is_stalled_for_good(relay) && entries[SD_CLIENT].revents) close_both(relay);
  for (sd_side side = 0; side < SD_SIDE_COUNT && !sd_proxy_relay_is_closed(relay); side++) {
    if (entries[side].revents && wants_input(&relay->flows[side])) read_more(relay, side);
    pass_on(relay, side);
  }
  if (!sd_proxy_relay_is_closed(relay)) close_if_finished(relay);
}

sd_deadline sd_proxy_relay_evictable(const sd_proxy_relay *relay) {
  if (relay->rpc.has_session) return SD_NO_DEADLINE;
  if (relay->flows[SD_SERVER].is_done) return relay->evictable; // it was turned away, but stays
  // Until it is connected, the client's bytes are left unread.
  bool may_have_asked = relay->is_connecting || relay->rpc.sides[SD_CLIENT].is_greeted ||
                        relay->rpc.is_foreign || relay->tracker.request_count > 0 ||
                        relay->tracker.is_foreign;
  if (may_have_asked) return SD_NO_DEADLINE;
  if (!relay->tracker.is_greeted[SD_CLIENT]) return relay->evictable;
  if (!relay->tracker.is_greeted[SD_SERVER]) return SD_NO_DEADLINE;
  return sd_deadline_after(relay->active_ns, SD_EVICTION_GRACE_S);
}

void sd_proxy_relay_evict(sd_proxy_relay *relay) {
  sd_trace_comment(relay->trace, relay->number, "closed to make room, since C was silent");
  close_both(relay);
}

bool sd_proxy_relay_is_idle(const sd_proxy_relay *relay) {
  for (sd_side side = 0; side < SD_SIDE_COUNT; side++)
    if (relay->flows[side].is_paused || relay->flows[side].ready.size) return false;
  const sd_rpc_follower *follower = &relay->rpc;
  return follower->has_session && !follower->saw_shutdown && !sd_rpc_follower_is_busy(follower);
}

bool sd_proxy_relay_waits_for(const sd_proxy_relay *relay, const sd_proxy_relay *holder) {
  if (relay->ending != SD_STILL_OPEN || relay->flows[SD_CLIENT].is_paused) return false;
  if (relay->route->to_tracker)
    return relay->tracker.awaited_tickets > 0 &&
           strcmp(relay->tracker.key, holder->route->key) == 0;
  // Behind a full backlog, not even the connection is made.
  return relay->route == holder->route &&
         (relay->is_connecting || sd_rpc_follower_is_waiting(&relay->rpc));
}
