// The two kinds of text that the proxy's code reads: a trace, and the description of a fault.
// Links: mrt sd_report
// Sources: harness/probe/proxy/[fls]*.c harness/probe/proxy/*_follower.c
#include "fuzz/support/target.h"
#include "probe/proxy/fault.h"
#include "probe/proxy/seeds.h"

static void read_trace(sd_bytes text) {
  SD_AUTO_SEEDS conversations = {0};
  SD_AUTO_SEEDS messages = {0};
  sd_error err;
  if (sd_trace_conversations(text, &conversations, &err) != SD_OK) return;
  SD_EACH(conversation, &conversations)
    if (conversation->size)
      sd_conversation_messages(sd_buffer_bytes(conversation), SIZE_MAX, &messages);
  size_t total = 0;
  SD_EACH(message, &messages) total += message->size;
  SD_FUZZ_REQUIRE(2 * total <= text.size, "wrong-result", "a trace gave more bytes than it spells");
}

static void read_fault(sd_bytes bytes) {
  SD_AUTO_BUFFER text = {0};
  sd_buffer_append(&text, bytes.data, bytes.size);
  sd_proxy_fault fault;
  sd_error err;
  if (sd_proxy_fault_parse(sd_buffer_text(&text), &fault, &err) != SD_OK) return;
  for (uint64_t number = 1; number <= 8; number++) {
    sd_piece piece = {
        .is_packet = true, .subject = "CallFunc", .request = {number, .callee = "a.upload"}};
    sd_effect effect = sd_proxy_faults_choose(&(sd_proxy_faults){&fault, 1}, 1, number & 1, &piece);
    SD_FUZZ_REQUIRE(effect.action != SD_FRAGMENT || effect.fragment_size > 0, "wrong-result",
                    "a fragment is empty");
  }
  SD_FUZZ_REQUIRE(fault.struck <= fault.times, "wrong-result", "a fault struck too often");
}

static void run(sd_fuzz_input *input) {
  sd_bytes text = sd_fuzz_rest(input);
  read_trace(text);
  read_fault(text);
}

SD_FUZZ_TARGET(.summary = "the proxy's traces and fault descriptions", .run = run);
