#include "probe/proxy/rpc_follower.h"

#include "runtime/wire/handshake.h"

// Handles, names and shapes come first in a packet; what follows them is only data.
enum { HEAD_SIZE_MAX = 4096, UNANSWERED_MAX = 1024 };

void sd_rpc_follower_free(sd_rpc_follower *follower) {
  sd_buffer_free(&follower->sides[SD_CLIENT].head);
  sd_buffer_free(&follower->sides[SD_SERVER].head);
  sd_ledger_free(&follower->ledger);
  free(follower->unanswered.items);
  *follower = (sd_rpc_follower){0};
}

static uint64_t smaller(uint64_t a, uint64_t b) { return a < b ? a : b; }

// Updates the size from what there is of the head. False if the stream is not ours to read.
static bool measure_message(sd_framing *side) {
  sd_bytes head = sd_buffer_bytes(&side->head);
  if (!side->is_greeted) {
    mrt_greeting greeting;
    sd_status status = mrt_greeting_decode(head, &greeting, &(sd_error){0});
    side->size = greeting.size;
    return status == SD_OK || status == SD_NEED_MORE;
  }
  uint64_t length = head.size < MRT_PACKET_LENGTH_SIZE ? 0 : sd_load_le64(head.data);
  side->size = MRT_PACKET_LENGTH_SIZE + smaller(length, INT64_MAX);
  return true;
}

static sd_status decode(const sd_rpc_follower *follower, const sd_framing *side,
                        mrt_wire_value *values, mrt_packet *out) {
  mrt_decoding how = {follower->dialect, UINT64_MAX, values, MRT_WIRE_VALUES_MAX};
  sd_bytes head = sd_buffer_bytes(&side->head);
  size_t consumed = 0;
  sd_error ignored;
  return head.size < side->size ? mrt_packet_peek(head, &how, out, &ignored)
                                : mrt_packet_decode(head, &how, out, &consumed, &ignored);
}

static void take_request(sd_rpc_follower *follower, const mrt_packet *packet, int64_t now_ns,
                         sd_piece *out) {
  sd_request *request = &out->request;
  if (packet) sd_ledger_request(&follower->ledger, packet, follower->dialect, request);
  request->number = ++follower->request_count;
  request->when_ns = now_ns;
  out->kind = out->subject = request->code ? mrt_rpc_code_name(request->code) : "unknown";
  if (request->code == MRT_RPC_SHUTDOWN) {
    follower->saw_shutdown = true;
    return;
  }
  bool has_room = follower->unanswered.count < UNANSWERED_MAX;
  if (has_room) *SD_PUSH(&follower->unanswered) = *request;
  if (!has_room || request->code == MRT_RPC_NONE) follower->unreadable_count++;
}

static bool announces_expiry(const mrt_packet *packet) {
  const mrt_wire_value *text = packet->values;
  return packet->code == MRT_RPC_EXCEPTION && packet->count == 1 && text->kind == MRT_WIRE_STRING &&
         memmem(text->bytes.data, text->bytes.size, MRT_RPC_TIMEOUT_PREFIX,
                strlen(MRT_RPC_TIMEOUT_PREFIX));
}

static void take_reply(sd_rpc_follower *follower, const mrt_packet *packet, sd_piece *out) {
  out->kind = packet ? mrt_rpc_code_name(packet->code) : "unknown";
  out->subject = "nothing";
  if (!packet) follower->unreadable_count++;
  else follower->has_expired |= announces_expiry(packet);
  if (follower->unanswered.count == 0) return;
  sd_request *queue = follower->unanswered.items;
  out->request = queue[0];
  out->subject = mrt_rpc_code_name(queue[0].code);
  memmove(queue, queue + 1, --follower->unanswered.count * sizeof *queue);
  if (!packet) return;
  follower->has_session |=
      out->request.code == MRT_RPC_INIT_SERVER && packet->code == MRT_RPC_RETURN;
  sd_ledger_reply(&follower->ledger, &out->request, packet, follower->dialect);
}

// A server that speaks both dialects names neither, and then the client's requests tell.
static void learn_dialect(sd_rpc_follower *follower, sd_side from) {
  sd_bytes head = sd_buffer_bytes(&follower->sides[from].head);
  if (follower->knows_dialect || (from == SD_SERVER && follower->has_session)) return;
  follower->knows_dialect = from == SD_CLIENT ? mrt_dialect_of_request(head, &follower->dialect)
                                              : mrt_dialect_of_init_reply(head, &follower->dialect);
}

static void identify(sd_rpc_follower *follower, sd_side from, int64_t now_ns, sd_piece *out) {
  sd_framing *side = &follower->sides[from];
  side->is_identified = true;
  if (side->is_greeted && side->size == MRT_PACKET_LENGTH_SIZE) return;
  out->identifies = true;
  out->size = side->size;
  out->is_packet = side->is_greeted;
  out->kind = out->subject = "greeting";
  if (!out->is_packet) return;
  learn_dialect(follower, from);
  mrt_wire_value values[MRT_WIRE_VALUES_MAX];
  mrt_packet decoded;
  const mrt_packet *packet = decode(follower, side, values, &decoded) == SD_OK ? &decoded : NULL;
  if (from == SD_CLIENT) take_request(follower, packet, now_ns, out);
  else take_reply(follower, packet, out);
}

// Returns how many of the bytes went into the head.
static size_t gather_head(sd_rpc_follower *follower, sd_side from, sd_bytes bytes, int64_t now_ns,
                          sd_piece *out) {
  sd_framing *side = &follower->sides[from];
  size_t used = 0;
  while (!side->is_identified) {
    follower->is_foreign = !measure_message(side);
    if (follower->is_foreign) break;
    size_t missing = smaller(side->size, HEAD_SIZE_MAX) - side->head.size;
    size_t taken = smaller(missing, bytes.size - used);
    if (missing == 0) identify(follower, from, now_ns, out);
    if (taken == 0) break;
    memcpy(sd_must(sd_buffer_reserve(&side->head, taken)), bytes.data + used, taken);
    sd_buffer_commit(&side->head, taken);
    used += taken;
  }
  return used;
}

void sd_rpc_follower_feed(sd_rpc_follower *follower, sd_side from, sd_bytes bytes, int64_t now_ns,
                          sd_piece *out) {
  sd_framing *side = &follower->sides[from];
  *out = (sd_piece){bytes.size, bytes, .offset = side->seen};
  size_t used = follower->is_foreign ? 0 : gather_head(follower, from, bytes, now_ns, out);
  if (follower->is_foreign) return;
  if (side->is_identified) used = smaller(bytes.size, side->size - side->seen);
  out->consumed = out->bytes.size = used;
  side->seen += used;
  if (!side->is_identified || side->seen < side->size) return;
  sd_buffer_clear(&side->head);
  *side = (sd_framing){.is_greeted = true, .head = side->head};
}

bool sd_rpc_follower_is_busy(const sd_rpc_follower *follower) {
  return follower->unanswered.count > 0 || follower->sides[SD_CLIENT].seen > 0 ||
         follower->sides[SD_SERVER].seen > 0;
}

bool sd_rpc_follower_is_waiting(const sd_rpc_follower *follower) {
  if (follower->is_foreign || follower->has_session || !follower->sides[SD_CLIENT].is_greeted)
    return false;
  return !follower->sides[SD_SERVER].is_greeted || follower->unanswered.count > 0;
}
