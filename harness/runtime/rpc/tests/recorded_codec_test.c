// The codec and the client against what TVM's own programs sent, in both dialects.
#include "runtime/rpc/client/session.h"
#include "runtime/rpc/tests/transcript.h"
#include "testing/test.h"

static void check_stream(sd_bytes stream, mrt_dialect dialect) {
  sd_bytes greeting;
  sd_require(take_greeting(&stream, &greeting));
  sd_error err;
  for (held_packet held; take_packet(&stream, dialect, &held);) {
    SD_AUTO_BUFFER out = {0};
    mrt_packet_encode(&out, dialect, &held.packet);
    sd_expect(same_bytes(sd_buffer_bytes(&out), held.head));
    sd_expect_ok(mrt_packet_check_arguments(&held.packet, dialect, &err), &err);
  }
  sd_expect_int(stream.size, 0);
}

SD_TEST(every_recorded_packet_is_written_back_byte_for_byte) {
  static const char *const names[] = {
      "args",          "exception", "files",   "handles", "handshake_close", "handshake_mismatch",
      "leak_no_close", "measure",   "streams", "tensor",  "timeout"};
  for (size_t i = 0; i < 2 * SD_COUNT(names); i++) {
    mrt_dialect dialect = (mrt_dialect)(i % 2);
    sd_test_row(names[i / 2]);
    SD_CLEANUP(transcript_free) transcript recorded = {0};
    if (!transcript_read(SD_SOURCE_DIR, dialect, names[i / 2], &recorded)) return;
    check_stream(sd_buffer_bytes(&recorded.requests), dialect);
    check_stream(sd_buffer_bytes(&recorded.replies), dialect);
  }
}

// A transport that plays the recorded server, a byte at a time, and keeps what the client sends.
typedef struct playback {
  mrt_transport transport;
  transcript recorded;
  size_t played;
  sd_buffer heard;
} playback;

static sd_status play_connect(const mrt_transport *self, const sd_address *address, int *fd,
                              sd_error *err) {
  *fd = 0;
  return SD_OK;
}

static sd_status play_connected(const mrt_transport *self, int fd, sd_error *err) { return SD_OK; }

static sd_status play_wait(const mrt_transport *self, int fd, short events, sd_deadline deadline,
                           sd_error *err) {
  return SD_OK;
}

static sd_status play_receive(const mrt_transport *self, int fd, void *data, size_t size,
                              sd_deadline deadline, size_t *got, sd_error *err) {
  playback *p = self->state;
  if (p->played == p->recorded.replies.size)
    return sd_fail(err, SD_CLOSED, "the recording is over");
  *(uint8_t *)data = p->recorded.replies.data[p->played++];
  *got = 1;
  return SD_OK;
}

static sd_status play_send(const mrt_transport *self, int fd, const struct iovec *pieces,
                           size_t count, sd_deadline deadline, size_t *sent, sd_error *err) {
  sd_buffer_append(&((playback *)self->state)->heard, pieces->iov_base, *sent = pieces->iov_len);
  return SD_OK;
}

static void play_close(const mrt_transport *self, int fd) {}

static void playback_free(playback *p) {
  transcript_free(&p->recorded);
  sd_buffer_free(&p->heard);
}

static mrt_session *play(playback *p, mrt_dialect dialect, const char *name) {
  p->transport = (mrt_transport){.now_ns = mrt_sockets.now_ns,
                                 .connect_start = play_connect,
                                 .connect_finish = play_connected,
                                 .receive = play_receive,
                                 .send = play_send,
                                 .wait = play_wait,
                                 .close = play_close,
                                 .state = p};
  mrt_session *session = NULL;
  sd_error err;
  if (!transcript_read(SD_SOURCE_DIR, dialect, name, &p->recorded)) return NULL;
  mrt_session_options options = {"dev", .transport = &p->transport};
  sd_expect_ok(mrt_session_open(&SD_LOOPBACK(1), &options, SD_NO_DEADLINE, &session, &err), &err);
  return session;
}

static sd_status use_closure(mrt_session *session, sd_error *err) {
  MRT_AUTO mrt_function *maker = NULL;
  MRT_AUTO_VALUE mrt_value closure = {0}, sum = {0};
  SD_TRY(mrt_session_function(session, "rpc.test.add_to_lhs", SD_NO_DEADLINE, &maker, err));
  SD_TRY(mrt_call(maker, (mrt_value[]){mrt_int_value(10)}, 1, SD_NO_DEADLINE, &closure, err));
  SD_TRY(mrt_call(MRT_VALUE_AS(mrt_function, closure), (mrt_value[]){mrt_int_value(5)}, 1,
                  SD_NO_DEADLINE, &sum, err));
  sd_expect_int(sum.integer, 15);
  return SD_OK;
}

static sd_status pass_result_back(mrt_session *session, const char *name, mrt_function *nop,
                                  sd_error *err) {
  MRT_AUTO mrt_function *maker = NULL;
  MRT_AUTO_VALUE mrt_value made = {0};
  SD_TRY(mrt_session_function(session, name, SD_NO_DEADLINE, &maker, err));
  SD_TRY(mrt_call(maker, NULL, 0, SD_NO_DEADLINE, &made, err));
  return mrt_call(nop, &made, 1, SD_NO_DEADLINE, NULL, err);
}

static sd_status use_handles(mrt_session *session, sd_error *err) {
  SD_TRY(use_closure(session, err));
  MRT_AUTO mrt_function *nop = NULL, *again = NULL;
  SD_TRY(mrt_session_function(session, "demo.nop", SD_NO_DEADLINE, &nop, err));
  SD_TRY(mrt_session_function(session, "demo.nop", SD_NO_DEADLINE, &again, err));
  mrt_release(SD_MOVE(again));
  SD_TRY(pass_result_back(session, "demo.shape", nop, err));
  return pass_result_back(session, "demo.tensor", nop, err);
}

SD_TEST(the_client_detects_the_dialect_and_sends_what_the_stock_client_sent) {
  for (mrt_dialect dialect = 0; dialect <= MRT_DIALECT_LEGACY; dialect++) {
    sd_test_row(mrt_dialect_name(dialect));
    SD_CLEANUP(playback_free) playback p = {0};
    mrt_session *session = play(&p, dialect, "handles");
    sd_require(session);
    sd_expect_int(mrt_session_dialect(session), dialect);
    sd_error err;
    sd_expect_ok(use_handles(session, &err), &err);
    mrt_release(session);
    sd_expect(same_bytes(sd_buffer_bytes(&p.heard), sd_buffer_bytes(&p.recorded.requests)));
  }
}

SD_TEST(the_client_tells_an_expired_session_from_a_failure) {
  for (mrt_dialect dialect = 0; dialect <= MRT_DIALECT_LEGACY; dialect++) {
    sd_test_row(mrt_dialect_name(dialect));
    SD_CLEANUP(playback_free) playback p = {0};
    MRT_AUTO mrt_session *session = play(&p, dialect, "timeout");
    sd_require(session);
    sd_error err;
    for (int call = 0; call < 2; call++) {
      sd_expect_status(mrt_session_call(session, "demo.nop", NULL, 0, SD_NO_DEADLINE, NULL, &err),
                       SD_TIMEOUT);
      sd_expect_contains(err.message, "session has expired");
    }
  }
}
