// Links: mrt
#include "fuzz/support/target.h"
#include "runtime/wire/tracker.h"

static bool same_ticket(const mrt_ticket *a, const mrt_ticket *b) {
  return strcmp(a->address.host, b->address.host) == 0 && a->address.port == b->address.port &&
         strcmp(a->match_key, b->match_key) == 0;
}

static void check_request(sd_bytes message) {
  mrt_tracker_request request, again;
  size_t consumed = 0;
  sd_error err;
  if (mrt_tracker_request_decode(message, &request, &consumed, &err) != SD_OK) return;
  SD_AUTO_BUFFER out = {0};
  mrt_tracker_request_encode(&out, &request);
  SD_FUZZ_REQUIRE_OK(mrt_tracker_request_decode(sd_buffer_bytes(&out), &again, &consumed, &err),
                     &err);
  SD_FUZZ_REQUIRE(consumed == out.size && again.code == request.code &&
                      strcmp(again.key, request.key) == 0 && again.priority == request.priority &&
                      same_ticket(&again.ticket, &request.ticket),
                  "wrong-result", "request %d changed on the way", request.code);
}

static sd_status read_ticket(sd_bytes message, mrt_ticket *out, sd_error *err) {
  json_auto_t *reply = NULL;
  size_t consumed = 0;
  SD_TRY(mrt_tracker_message_decode(message, &reply, &consumed, err));
  return mrt_ticket_read(reply, out, err);
}

static void check_ticket(sd_bytes message) {
  mrt_ticket ticket, again;
  sd_error err;
  if (read_ticket(message, &ticket, &err) != SD_OK) return;
  SD_AUTO_BUFFER out = {0};
  mrt_ticket_encode(&out, &ticket);
  SD_FUZZ_REQUIRE_OK(read_ticket(sd_buffer_bytes(&out), &again, &err), &err);
  SD_FUZZ_REQUIRE(same_ticket(&again, &ticket), "wrong-result", "a ticket changed on the way");
}

// The input is read as it is, and as the text of a message, whose length no mutation then spoils.
static void run(sd_fuzz_input *input) {
  sd_bytes bytes = sd_fuzz_rest(input);
  size_t consumed = 0;
  sd_error err;
  if (mrt_tracker_magic_decode(bytes, &consumed, &err) == SD_OK)
    bytes = (sd_bytes){bytes.data + consumed, bytes.size - consumed};
  check_request(bytes);
  SD_AUTO_BUFFER framed = {0};
  sd_buffer_append(&framed, &(uint32_t){htole32((uint32_t)bytes.size)}, 4);
  sd_buffer_append(&framed, bytes.data, bytes.size);
  check_request(sd_buffer_bytes(&framed));
  check_ticket(sd_buffer_bytes(&framed));
}

SD_FUZZ_TARGET(.summary = "the tracker's requests and tickets", .input_bytes_max = 600, .run = run);
