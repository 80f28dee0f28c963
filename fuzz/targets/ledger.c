// The proxy's view of a connection. The input is a conversation: see probe/proxy/seeds.h.
// Links: mrt sd_report
// Sources: harness/probe/proxy/[fls]*.c harness/probe/proxy/*_follower.c
#include <inttypes.h>

#include "fuzz/support/target.h"
#include "probe/proxy/rpc_follower.h"
#include "probe/proxy/seeds.h"
#include "probe/proxy/tracker_follower.h"

static void require_untouched(const sd_piece *piece, sd_bytes given) {
  SD_FUZZ_REQUIRE(piece->consumed > 0 && piece->consumed <= given.size &&
                      piece->bytes.data == given.data && piece->bytes.size == piece->consumed,
                  "wrong-result", "bytes were held back or changed");
}

static void describe_ledger(const sd_ledger *ledger, sd_buffer *out) {
  for (const sd_remote_resource *each = ledger->resources; each;
       each = sd_remote_resource_next(each)) {
    SD_FUZZ_REQUIRE(each->references > 0, "unreleased-handle",
                    "a released resource is still listed");
    sd_buffer_printf(out, "%s %s %" PRIu64 " x%" PRIu64 " ",
                     sd_remote_resource_kind_name(each->kind), each->name, each->size,
                     each->references);
    sd_tensor_describe(&each->tensor, out);
    sd_request_describe(&each->origin, out);
  }
}

// Feeds the conversation in reads of at most `read_size` bytes.
static void follow_session(sd_bytes conversation, size_t read_size, sd_buffer *ledger) {
  SD_CLEANUP(sd_rpc_follower_free) sd_rpc_follower follower = {0};
  for (sd_run_of_bytes run; sd_conversation_next(&conversation, &run);) {
    sd_piece piece;
    for (size_t at = 0; at < run.bytes.size; at += piece.consumed) {
      size_t rest = run.bytes.size - at;
      sd_bytes given = {run.bytes.data + at, rest < read_size ? rest : read_size};
      sd_rpc_follower_feed(&follower, run.from, given, 0, &piece);
      require_untouched(&piece, given);
      if (piece.identifies && read_size == SIZE_MAX) SD_FUZZ_STEP("%s", piece.kind);
    }
  }
  describe_ledger(&follower.ledger, ledger);
}

static bool redirect(void *context, const char *key, sd_address *address) {
  *address = SD_LOOPBACK(1);
  *(bool *)context = true;
  return true;
}

static void require_redirected(const sd_piece *piece) {
  json_t *message = NULL;
  size_t size = 0;
  mrt_ticket ticket;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_tracker_message_decode(piece->bytes, &message, &size, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_ticket_read(message, &ticket, &err), &err);
  json_decref(message);
  SD_FUZZ_REQUIRE(ticket.address.port == 1, "wrong-result", "a ticket leads past the proxy");
}

static void follow_tracker(sd_bytes conversation) {
  bool was_redirected = false;
  SD_CLEANUP(sd_tracker_follower_free) sd_tracker_follower follower = {redirect, &was_redirected};
  sd_buffer held[2] = {0};
  for (sd_run_of_bytes run; sd_conversation_next(&conversation, &run);) {
    sd_buffer *in = &held[run.from];
    sd_buffer_append(in, run.bytes.data, run.bytes.size);
    for (sd_piece piece = {1}; in->size > 0 && piece.consumed > 0;
         sd_buffer_consume(in, piece.consumed)) {
      was_redirected = false;
      sd_tracker_follower_feed(&follower, run.from, sd_buffer_bytes(in), &piece);
      if (was_redirected) require_redirected(&piece);
      else if (piece.consumed > 0) require_untouched(&piece, sd_buffer_bytes(in));
    }
  }
  sd_buffer_free(&held[SD_CLIENT]);
  sd_buffer_free(&held[SD_SERVER]);
}

static void run(sd_fuzz_input *input) {
  sd_bytes conversation = sd_fuzz_rest(input);
  SD_AUTO_BUFFER whole = {0};
  SD_AUTO_BUFFER split = {0};
  follow_session(conversation, SIZE_MAX, &whole);
  follow_session(conversation, 1 + conversation.size % 11, &split);
  SD_FUZZ_REQUIRE(strcmp(sd_buffer_text(&whole), sd_buffer_text(&split)) == 0, "wrong-result",
                  "the ledger depends on how the bytes were split into reads");
  follow_tracker(conversation);
}

SD_FUZZ_TARGET(.summary = "the proxy's ledger, and its rewriting of tickets",
               .input_bytes_max = 8 << 10, .run = run);
