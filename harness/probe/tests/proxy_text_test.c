#include "probe/proxy/fault.h"
#include "probe/proxy/seeds.h"
#include "testing/test.h"

// Six requests, of which the even ones are uploads, each followed by its reply. A letter is the
// action that struck.
static void strike_session(sd_proxy_faults *faults, char out[13]) {
  for (uint64_t i = 0; i < 12; i++) {
    bool is_upload = i / 2 % 2;
    sd_piece piece = {.is_packet = true,
                      .subject = is_upload ? "CallFunc" : "GetGlobalFunc",
                      .request = {i / 2 + 1}};
    if (is_upload) strcpy(piece.request.callee, "tvm.rpc.server.upload");
    out[i] =
        ".csdf"[sd_proxy_faults_choose(faults, 1, i % 2 ? SD_SERVER : SD_CLIENT, &piece).action];
  }
  out[12] = '\0';
}

SD_TEST(a_fault_strikes_what_it_names) {
  static const struct {
    const char *first, *second, *want;
  } rows[] = {{"cut", NULL, "c..........."},
              {"cut,packet=3,reply", NULL, ".....c......"},
              {"stall,op=upload", NULL, "..s........."},
              {"cut,op=tvm.rpc.server.upload,nth=2,times=2", NULL, "......c...c."},
              {"delay,op=getglobalfunc", NULL, "d...d...d..."},
              {"delay,connection=2", NULL, "............"},
              {"fragment=2", "cut,packet=2", "ffcfffffffff"},
              {"delay,seed=1,rate=1,request", NULL, "d.d.d.d.d.d."}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].first);
    sd_proxy_fault parsed[2];
    sd_error err;
    sd_require_ok(sd_proxy_fault_parse(rows[i].first, &parsed[0], &err), &err);
    if (rows[i].second) sd_require_ok(sd_proxy_fault_parse(rows[i].second, &parsed[1], &err), &err);
    char got[13];
    strike_session(&(sd_proxy_faults){parsed, rows[i].second ? 2 : 1}, got);
    sd_expect_text(got, rows[i].want);
  }
}

SD_TEST(bad_faults_are_refused) {
  static const char *const rows[] = {"",           "packet=3",      "cut,stall",  "cut=3",
                                     "fragment=0", "delay=soon",    "cut,op=",    "cut,packet=-1",
                                     "cut,rate=1", "seed=1,rate=2", "cut,reply=1"};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i]);
    sd_proxy_fault fault;
    sd_error err;
    sd_expect_status(sd_proxy_fault_parse(rows[i], &fault, &err), SD_INVALID);
  }
}

SD_TEST(a_trace_of_format_1_gives_conversations_and_messages) {
  static const char trace[] = "# shakedown proxy trace, format 1\n"
                              "@ 1\nC> 71f20200\nS> 71f20200\nC> 03000000\n"
                              "@ 2\n# greeting\nC> 71f20f000100000041\n"
                              "@ 1\nC> 5b315d\n";
  SD_AUTO_SEEDS conversations = {0};
  SD_AUTO_SEEDS messages = {0};
  sd_error err;
  sd_require_ok(sd_trace_conversations(sd_bytes_of(trace), &conversations, &err), &err);
  SD_EACH(conversation, &conversations)
    sd_conversation_messages(sd_buffer_bytes(conversation), 100, &messages);
  sd_require(conversations.count == 2 && messages.count == 2);
  sd_expect_text(sd_buffer_text(&messages.items[0]) + 4, "[1]");
  sd_expect_text(sd_buffer_text(&messages.items[1]) + 8, "A");
}

SD_TEST(a_bad_trace_is_refused_by_line) {
  static const char *const rows[] = {"#\nC> 123", "#\nC> zz", "#\n@ 0", "#\nGET /",
                                     "#\n# shakedown proxy trace, format 2"};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i]);
    SD_AUTO_SEEDS conversations = {0};
    sd_error err = {0};
    sd_expect_status(sd_trace_conversations(sd_bytes_of(rows[i]), &conversations, &err),
                     SD_INVALID);
    sd_expect_contains(err.message, "line 2");
  }
}
