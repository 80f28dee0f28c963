#include "runtime/wire/tracker.h"

#include "runtime/wire/cursor.h"

void mrt_tracker_magic_encode(sd_buffer *out) { wire_put32(out, MRT_TRACKER_MAGIC); }

sd_status mrt_tracker_magic_decode(sd_bytes in, size_t *consumed, sd_error *err) {
  *consumed = 4;
  if (in.size < 4) return SD_NEED_MORE;
  if (sd_load_le32(in.data) == MRT_TRACKER_MAGIC) return SD_OK;
  return sd_fail(err, SD_PROTOCOL, "the peer does not speak the tracker's protocol: it sent 0x%08x",
                 sd_load_le32(in.data));
}

sd_status mrt_tracker_message_decode(sd_bytes in, json_t **out, size_t *consumed, sd_error *err) {
  *out = NULL;
  if (in.size < 4) return SD_NEED_MORE;
  uint32_t size = sd_load_le32(in.data);
  if (size > MRT_TRACKER_MESSAGE_MAX)
    return sd_fail(err, SD_LIMIT, "a tracker message of %u bytes is over the limit of %d", size,
                   MRT_TRACKER_MESSAGE_MAX);
  if (size > in.size - 4) return SD_NEED_MORE;
  *consumed = 4 + (size_t)size;
  json_error_t problem;
  *out = json_loadb((const char *)in.data + 4, size, JSON_DECODE_ANY, &problem);
  if (*out) return SD_OK;
  return sd_fail(err, SD_PROTOCOL, "a tracker message is not JSON, at byte %d", problem.position);
}

static int append_json(const char *text, size_t size, void *out) {
  sd_buffer_append(out, text, size);
  return 0;
}

void mrt_tracker_message_encode(sd_buffer *out, json_t *message) {
  size_t start = out->size;
  wire_put32(out, 0);
  if (json_dump_callback(message, append_json, out, JSON_ENCODE_ANY) != 0) out->failed = true;
  json_decref(message);
  if (!out->failed) sd_store_le32(out->data + start, (uint32_t)(out->size - start - 4));
}

sd_status mrt_key_copy(char out[MRT_KEY_MAX + 1], const char *key, sd_error *err) {
  size_t size = strlen(key);
  if (size > MRT_KEY_MAX)
    return sd_fail(err, SD_LIMIT, "a key of %zu bytes is over the limit of %d", size, MRT_KEY_MAX);
  memcpy(out, key, size + 1);
  return SD_OK;
}

static sd_status malformed(const char *what, sd_error *err) {
  return sd_fail(err, SD_PROTOCOL, "%s has the wrong fields", what);
}

// A host that is absent, null or empty is left empty.
static sd_status read_address(const json_t *host, json_int_t port, sd_address *out, sd_error *err) {
  if (host && !json_is_null(host) && !json_is_string(host)) return malformed("an address", err);
  bool given = json_string_length(host) > 0;
  SD_TRY(sd_address_make(given ? json_string_value(host) : "unnamed", port, out, err));
  if (!given) out->host[0] = '\0';
  return SD_OK;
}

static sd_status read_fields(json_t *message, mrt_tracker_request *out, sd_error *err) {
  const char *key = "", *match_key = "";
  json_t *skipped = NULL, *host = NULL;
  json_int_t port = 0;
  int failed = 0;
  switch (out->code) {
  case MRT_TRACKER_STOP: failed = json_unpack(message, "[os]", &skipped, &key); break;
  case MRT_TRACKER_PUT:
    failed = json_unpack(message, "[os[Is]]", &skipped, &key, &port, &match_key);
    host = json_array_get(message, 3);
    break;
  case MRT_TRACKER_REQUEST:
    failed = json_unpack(message, "[osoF]", &skipped, &key, &skipped, &out->priority);
    break;
  case MRT_TRACKER_UPDATE_INFO:
    failed = json_unpack(message, "[o{s?s s?[oI]}]", &skipped, "key", &key, "addr", &host, &port);
    break;
  default: return SD_OK;
  }
  if (failed) return malformed("a tracker request", err);
  SD_TRY(mrt_key_copy(out->key, key, err));
  SD_TRY(mrt_key_copy(out->ticket.match_key, match_key, err));
  return read_address(host, port, &out->ticket.address, err);
}

sd_status mrt_tracker_request_decode(sd_bytes in, mrt_tracker_request *out, size_t *consumed,
                                     sd_error *err) {
  json_auto_t *message = NULL;
  SD_TRY(mrt_tracker_message_decode(in, &message, consumed, err));
  json_int_t code = json_integer_value(json_array_get(message, 0));
  if (code < MRT_TRACKER_PING || code > MRT_TRACKER_PENDING_KEYS)
    return sd_fail(err, SD_PROTOCOL, "a tracker request has no known code");
  *out = (mrt_tracker_request){(mrt_tracker_code)code};
  return read_fields(message, out, err);
}

static json_t *priority_json(double priority) {
  bool whole = priority > -1e15 && priority < 1e15 && priority == (double)(json_int_t)priority;
  return whole ? json_integer((json_int_t)priority) : json_real(priority);
}

static json_t *request_json(const mrt_tracker_request *request) {
  int code = request->code, port = request->ticket.address.port;
  const char *key = request->key, *host = request->ticket.address.host;
  if (!*host) host = NULL;
  switch (request->code) {
  case MRT_TRACKER_STOP: return json_pack("[is]", code, key);
  case MRT_TRACKER_PUT:
    return json_pack("[is[is]s?]", code, key, port, request->ticket.match_key, host);
  case MRT_TRACKER_REQUEST:
    return json_pack("[isso]", code, key, "", priority_json(request->priority));
  case MRT_TRACKER_UPDATE_INFO:
    return json_pack("[i{ss s[s?i]}]", code, "key", key, "addr", host, port);
  default: return json_pack("[i]", code);
  }
}

void mrt_tracker_request_encode(sd_buffer *out, const mrt_tracker_request *request) {
  mrt_tracker_message_encode(out, request_json(request));
}

sd_status mrt_ticket_read(json_t *reply, mrt_ticket *out, sd_error *err) {
  const char *host = NULL, *match_key = NULL;
  json_int_t status = 0, port = 0;
  if (json_unpack(reply, "[I[sIs]]", &status, &host, &port, &match_key) != 0 ||
      status != MRT_TRACKER_SUCCESS)
    return malformed("the tracker's ticket", err);
  SD_TRY(sd_address_make(host, port, &out->address, err));
  return mrt_key_copy(out->match_key, match_key, err);
}

void mrt_ticket_encode(sd_buffer *out, const mrt_ticket *ticket) {
  mrt_tracker_message_encode(out, json_pack("[i[sis]]", MRT_TRACKER_SUCCESS, ticket->address.host,
                                            ticket->address.port, ticket->match_key));
}
