// Clients whose bytes arrive oddly, or are not the ones that the server expects.
#include "probe/checks/checks.h"

// Long enough for the server to fill every buffer on the way.
static const double READER_DELAY_S = 0.2;
enum { UNKNOWN_CODE = 99 };

sd_status sd_check_measure(sd_probe *probe, sd_error *err) {
  sd_probe_fault(probe, "an ordinary session");
  return SD_OK;
}

static sd_status visit_with(sd_probe *probe, sd_client_fault fault, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  session.link.fault = fault;
  SD_TRY(sd_probe_visit(probe, &session, err));
  probe->now.fault_ns = sd_now_ns();
  return SD_OK;
}

sd_status sd_check_fragmented_writes(sd_probe *probe, sd_error *err) {
  sd_probe_fault(probe, "a client wrote its packets a few bytes at a time");
  return visit_with(probe, (sd_client_fault){.pieces = 200, .pause_s = 50e-6}, err);
}

sd_status sd_check_slow_writes(sd_probe *probe, sd_error *err) {
  sd_probe_fault(probe, "a client paused in the middle of each packet");
  return visit_with(probe, (sd_client_fault){.pieces = 2, .pause_s = 0.03}, err);
}

sd_status sd_check_slow_reader(sd_probe *probe, sd_error *err) {
  static const char name[] = "shakedown_large.bin";
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  SD_AUTO_KNOWN_TENSOR data = {0};
  mrt_wire_value ignored;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  sd_link_narrow(&session.link);
  sd_probe_fault(probe, "a client read a large reply more slowly than the server wrote it");
  SD_TRY(sd_probe_fill(probe, &session, SD_CPU, SD_LARGE_TENSOR_SIZE, &data, err));
  SD_TRY(sd_probe_verify(probe, &session, &data, READER_DELAY_S, err));
  SD_TRY(sd_call_on_file(&session, "upload", name, &data.contents, MRT_WIRE_NULL, &ignored, err));
  SD_TRY(sd_probe_verify_file(probe, &session, name, &data.contents, err));
  SD_TRY(sd_call_on_file(&session, "remove", name, NULL, MRT_WIRE_NULL, &ignored, err));
  probe->now.fault_ns = sd_now_ns();
  return sd_session_finish(&session, err);
}

// A first, ordinary request settles the dialect of a server that speaks both.
static sd_status send_unreadable(sd_probe *probe, const mrt_packet *request, bool in_other_dialect,
                                 sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  uint64_t ignored = 0;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  SD_TRY(sd_session_find(&session, "tvm.rpc.server.upload", &ignored, err));
  if (in_other_dialect)
    session.dialect =
        session.dialect == MRT_DIALECT_LEGACY ? MRT_DIALECT_CURRENT : MRT_DIALECT_LEGACY;
  SD_TRY(sd_session_send(&session, request, (sd_bytes){0}, err));
  return sd_link_leave(&session.link, err);
}

sd_status sd_check_unknown_code(sd_probe *probe, sd_error *err) {
  SD_TRY(send_unreadable(probe, &(mrt_packet){(mrt_rpc_code)UNKNOWN_CODE}, false, err));
  sd_probe_fault(probe, "a client sent a packet with the unknown code %d", UNKNOWN_CODE);
  return SD_OK;
}

sd_status sd_check_other_dialect(sd_probe *probe, sd_error *err) {
  mrt_wire_value name = MRT_WIRE_STRING_OF("tvm.rpc.server.upload");
  SD_TRY(send_unreadable(probe, &(mrt_packet){MRT_RPC_GET_FUNCTION, .values = &name, .count = 1},
                         true, err));
  sd_probe_fault(probe, "a client sent a request in the dialect of other releases");
  return SD_OK;
}
