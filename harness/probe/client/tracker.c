#include "probe/client/tracker.h"

#include <stdio.h>

// The priority that TVM's tuner asks with.
enum { PRIORITY = 1 };

sd_status sd_tracker_connect(sd_link *link, const sd_address *address, sd_error *err) {
  SD_TRY(sd_link_connect(link, address, err));
  SD_AUTO_BUFFER magic = {0};
  mrt_tracker_magic_encode(&magic);
  SD_TRY(sd_link_send(link, &magic, err));
  size_t size = 0;
  sd_status status;
  while ((status = mrt_tracker_magic_decode(sd_buffer_bytes(&link->in), &size, err)) ==
         SD_NEED_MORE)
    if (sd_link_receive(link, err) != SD_OK) return sd_wrap(err, "greeting the tracker");
  if (status == SD_OK) sd_buffer_consume(&link->in, size);
  return status;
}

sd_status sd_tracker_ask(sd_link *link, mrt_tracker_code code, const char *key, sd_error *err) {
  mrt_tracker_request request = {code, .priority = PRIORITY};
  SD_TRY(mrt_key_copy(request.key, key, err));
  SD_AUTO_BUFFER message = {0};
  mrt_tracker_request_encode(&message, &request);
  return sd_link_send(link, &message, err);
}

sd_status sd_tracker_receive(sd_link *link, json_t **reply, sd_error *err) {
  size_t size = 0;
  sd_status status;
  while ((status = mrt_tracker_message_decode(sd_buffer_bytes(&link->in), reply, &size, err)) ==
         SD_NEED_MORE)
    SD_TRY(sd_link_receive(link, err));
  if (status != SD_OK) return err->status = SD_PROTOCOL;
  sd_buffer_consume(&link->in, size);
  return SD_OK;
}

static void note_server(const json_t *info, const char *key, const sd_address *server,
                        sd_queue_state *out) {
  const char *name = sd_json_text(info, "key");
  const char *colon = name ? strchr(name, ':') : NULL;
  if (!colon) return;
  size_t used = strlen(out->known_keys);
  if (!strstr(out->known_keys, colon + 1))
    snprintf(out->known_keys + used, sizeof out->known_keys - used, "%s%s", used ? ", " : "",
             colon + 1);
  if (strcmp(colon + 1, key) != 0) return;
  out->listed++;
  const json_t *address = json_object_get(info, "addr");
  const char *host = json_string_value(json_array_get(address, 0));
  out->lists_server |= host && strcmp(host, server->host) == 0 &&
                       json_integer_value(json_array_get(address, 1)) == server->port;
}

sd_status sd_tracker_summary(sd_link *link, const char *key, const sd_address *server,
                             sd_queue_state *out, sd_error *err) {
  SD_AUTO(json_t) *reply = NULL;
  SD_TRY(sd_tracker_ask(link, MRT_TRACKER_SUMMARY, "", err));
  if (sd_tracker_receive(link, &reply, err) != SD_OK)
    return sd_wrap(err, "waiting for the tracker's summary");
  const json_t *summary = json_array_get(reply, 1);
  const json_t *queues = json_object_get(summary, "queue_info");
  if (!json_is_object(queues))
    return sd_fail(err, SD_PROTOCOL, "the tracker's summary has no queue_info");
  const json_t *queue = json_object_get(queues, key);
  *out = (sd_queue_state){sd_json_integer(queue, "free"), sd_json_integer(queue, "pending")};
  const json_t *servers = json_object_get(summary, "server_info");
  for (size_t i = 0; i < json_array_size(servers); i++)
    note_server(json_array_get(servers, i), key, server, out);
  return SD_OK;
}
