#include "runtime/rpc/client/tracker_client.h"

#include "runtime/rpc/receive.h"

sd_status mrt_tracker_connect(mrt_connection *tracker, const mrt_transport *transport,
                              const sd_address *address, sd_deadline deadline, sd_error *err) {
  SD_TRY(mrt_connection_open(tracker, mrt_transport_or_sockets(transport), address, deadline, err));
  mrt_tracker_magic_encode(&tracker->out);
  if (mrt_connection_flush(tracker, deadline, err) == SD_OK &&
      mrt_receive_tracker_magic(tracker, deadline, err) == SD_OK)
    return SD_OK;
  mrt_connection_close(tracker);
  return sd_wrap(err, "no tracker answers at %s", sd_address_format(address).text);
}

sd_status mrt_tracker_ask(mrt_connection *tracker, const char *key, double priority,
                          sd_deadline deadline, sd_error *err) {
  mrt_tracker_request request = {MRT_TRACKER_REQUEST, .priority = priority};
  SD_TRY(mrt_key_copy(request.key, key, err));
  mrt_tracker_request_encode(&tracker->out, &request);
  return mrt_connection_flush(tracker, deadline, err);
}

sd_status mrt_tracker_await(mrt_connection *tracker, sd_deadline deadline, mrt_ticket *out,
                            sd_error *err) {
  json_auto_t *reply = NULL;
  SD_TRY(mrt_receive_tracker_reply(tracker, deadline, &reply, err));
  return mrt_ticket_read(reply, out, err);
}

static size_t count_servers(const json_t *servers, const char *key) {
  size_t count = 0;
  for (size_t i = 0; i < json_array_size(servers); i++) {
    const char *name = json_string_value(json_object_get(json_array_get(servers, i), "key"));
    count += name && strncmp(name, "server:", 7) == 0 && strcmp(name + 7, key) == 0;
  }
  return count;
}

sd_status mrt_tracker_summary(mrt_connection *tracker, const char *key, sd_deadline deadline,
                              mrt_queue_summary *out, sd_error *err) {
  mrt_tracker_request_encode(&tracker->out, &(mrt_tracker_request){MRT_TRACKER_SUMMARY});
  SD_TRY(mrt_connection_flush(tracker, deadline, err));
  json_auto_t *reply = NULL;
  SD_TRY(mrt_receive_tracker_reply(tracker, deadline, &reply, err));
  const json_t *summary = json_array_get(reply, 1),
               *queues = json_object_get(summary, "queue_info");
  if (!queues) return sd_fail(err, SD_PROTOCOL, "the tracker's summary has no queues");
  const json_t *queue = json_object_get(queues, key);
  *out = (mrt_queue_summary){count_servers(json_object_get(summary, "server_info"), key),
                             (size_t)json_integer_value(json_object_get(queue, "free")),
                             (size_t)json_integer_value(json_object_get(queue, "pending"))};
  return SD_OK;
}
