#include "probe/proxy/tracker_follower.h"

#include "base/json.h"

void sd_tracker_follower_free(sd_tracker_follower *follower) {
  sd_buffer_free(&follower->rewritten);
}

static sd_status take_magic(sd_bytes bytes, sd_piece *out) {
  uint8_t magic[4];
  sd_store_le32(magic, MRT_TRACKER_MAGIC);
  // Another protocol may open with fewer bytes than that, and then wait.
  if (bytes.size < sizeof magic && memcmp(bytes.data, magic, bytes.size) != 0) return SD_PROTOCOL;
  return mrt_tracker_magic_decode(bytes, &out->consumed, &(sd_error){0});
}

static sd_status take_request(sd_tracker_follower *follower, sd_bytes bytes, sd_piece *out) {
  static const char *const names[] = {"unknown", "PING",        "STOP",    "PUT",
                                      "REQUEST", "UPDATE_INFO", "SUMMARY", "GET_PENDING_MATCHKEYS"};
  SD_AUTO(json_t) *message = NULL;
  sd_error ignored;
  SD_TRY(mrt_tracker_message_decode(bytes, &message, &out->consumed, &ignored));
  mrt_tracker_request request;
  if (mrt_tracker_request_decode(bytes, &request, &out->consumed, &ignored) != SD_OK)
    request.code = MRT_TRACKER_SUCCESS;
  if (request.code == MRT_TRACKER_REQUEST) {
    follower->awaited_tickets++;
    memcpy(follower->key, request.key, sizeof follower->key);
  }
  follower->request_count++;
  out->kind = out->subject = follower->last_request = names[request.code];
  return SD_OK;
}

static sd_status take_reply(sd_tracker_follower *follower, sd_bytes bytes, sd_piece *out) {
  SD_AUTO(json_t) *message = NULL;
  sd_error ignored;
  SD_TRY(mrt_tracker_message_decode(bytes, &message, &out->consumed, &ignored));
  out->kind = "answer";
  out->subject = follower->last_request ? follower->last_request : "nothing";
  mrt_ticket ticket;
  if (follower->awaited_tickets == 0 || mrt_ticket_read(message, &ticket, &ignored) != SD_OK)
    return SD_OK;
  follower->awaited_tickets--;
  out->kind = "ticket";
  out->subject = "REQUEST";
  if (!follower->redirect(follower->context, follower->key, &ticket.address)) return SD_OK;
  // Only the address changes, so that whatever a fork of the tracker adds stays.
  json_t *place = json_array_get(message, 1);
  json_array_set_new(place, 0, sd_json_string(ticket.address.host));
  json_array_set_new(place, 1, json_integer(ticket.address.port));
  sd_buffer_clear(&follower->rewritten);
  mrt_tracker_message_encode(&follower->rewritten, SD_MOVE(message));
  if (!follower->rewritten.failed) out->bytes = sd_buffer_bytes(&follower->rewritten);
  return SD_OK;
}

static sd_status take(sd_tracker_follower *follower, sd_side from, sd_bytes bytes, sd_piece *out) {
  if (follower->is_foreign) return SD_PROTOCOL;
  if (!follower->is_greeted[from]) return take_magic(bytes, out);
  return from == SD_CLIENT ? take_request(follower, bytes, out) : take_reply(follower, bytes, out);
}

void sd_tracker_follower_feed(sd_tracker_follower *follower, sd_side from, sd_bytes bytes,
                              sd_piece *out) {
  *out = (sd_piece){0};
  sd_status status = take(follower, from, bytes, out);
  if (status == SD_NEED_MORE) {
    out->consumed = 0;
  } else if (status != SD_OK) {
    follower->is_foreign = true;
    follower->awaited_tickets = 0;
    *out = (sd_piece){bytes.size, bytes};
  } else {
    if (!out->bytes.data) out->bytes = (sd_bytes){bytes.data, out->consumed};
    // The magic number is no message: the stock tracker drops a peer that sends it in parts.
    out->identifies = follower->is_greeted[from];
    out->size = out->bytes.size;
    out->request.number = follower->request_count;
    follower->is_greeted[from] = true;
  }
}
