// Clients that die in the middle of a session.
#include "probe/checks/checks.h"
#include "probe/client/pattern.h"
#include "probe/devices.h"

enum { UPLOAD_SIZE = 1 << 20 };

sd_status sd_check_killed_upload(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  uint64_t upload = 0;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  SD_TRY(sd_session_find(&session, "tvm.rpc.server.upload", &upload, err));
  SD_AUTO_BUFFER file = sd_pattern(0, UPLOAD_SIZE);
  mrt_wire_value ignored, arguments[] = {MRT_WIRE_STRING_OF("shakedown_upload.bin"),
                                         {MRT_WIRE_BYTES, .bytes = sd_buffer_bytes(&file)}};
  sd_link_plan_death(&session.link, SD_DIE_HALF_WAY);
  sd_probe_fault(probe, "a client died half-way through an upload");
  return sd_as_planned(&session.link,
                       sd_session_call(&session, upload, arguments, SD_COUNT(arguments),
                                       MRT_WIRE_NULL, &ignored, err));
}

sd_status sd_check_unread_reply(sd_probe *probe, sd_error *err) {
  const size_t sizes[] = {SD_SMALL_TENSOR_SIZE, SD_LARGE_TENSOR_SIZE};
  for (size_t i = 0; i < SD_COUNT(sizes); i++) {
    SD_AUTO_SESSION session = SD_SESSION_CLOSED;
    mrt_wire_tensor tensor;
    SD_TRY(sd_probe_enter(probe, &session, 0, err));
    SD_TRY(sd_session_allocate(&session, SD_CPU, sizes[i], &tensor, err));
    sd_link_plan_death(&session.link, SD_DIE_IN_REPLY);
    SD_TRY(sd_as_planned(&session.link, sd_session_ask_to_read(&session, &tensor, err)));
    sd_probe_fault(probe, "a client died with a reply of %zu KiB unread", sizes[i] >> 10);
    SD_TRY(sd_probe_recover(probe, err));
  }
  return SD_OK;
}

static sd_status die_with_stream(sd_probe *probe, DLDevice device, bool frees_it, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  SD_AUTO_KNOWN_TENSOR data = {0};
  uint64_t stream = 0;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  SD_TRY(sd_session_new_stream(&session, device, &stream, err));
  SD_TRY(sd_session_on_stream(&session, MRT_RPC_SET_STREAM, device, stream, err));
  SD_TRY(sd_probe_fill(probe, &session, device, SD_SMALL_TENSOR_SIZE, &data, err));
  if (frees_it) SD_TRY(sd_session_on_stream(&session, MRT_RPC_FREE_STREAM, device, stream, err));
  sd_session_abandon(&session);
  sd_probe_fault(probe, "a client %s on %s and died",
                 frees_it ? "set and freed a stream" : "held a tensor and a current stream",
                 sd_device_format(device).text);
  probe->now.remark = stream ? NULL : "the server gives out no stream but the default";
  return sd_probe_recover_on(probe, device, err);
}

static sd_status die_on_each_device(sd_probe *probe, bool frees_stream, sd_error *err) {
  SD_TRY(die_with_stream(probe, SD_CPU, frees_stream, err));
  if (probe->accelerator.device_type == kDLCPU) return SD_OK;
  return die_with_stream(probe, probe->accelerator, frees_stream, err);
}

sd_status sd_check_abandoned_stream(sd_probe *probe, sd_error *err) {
  return die_on_each_device(probe, false, err);
}

sd_status sd_check_stale_stream(sd_probe *probe, sd_error *err) {
  return die_on_each_device(probe, true, err);
}

// One client dies at this place of each packet of a measurement, until one lives to the end.
static sd_status sweep(sd_probe *probe, sd_death_place place, sd_error *err) {
  for (size_t packet = 1;; packet++) {
    SD_AUTO_SESSION session = SD_SESSION_CLOSED;
    session.link.fault = (sd_client_fault){packet, place};
    sd_status status = sd_probe_visit(probe, &session, err);
    if (!session.link.died) return status;
    sd_probe_fault(probe, "a client died %s packet %zu (%s) of a measurement",
                   sd_death_place_name(place), packet, session.request_name);
    SD_TRY(sd_probe_recover(probe, err));
  }
}

sd_status sd_check_cut_between_packets(sd_probe *probe, sd_error *err) {
  SD_TRY(sweep(probe, SD_DIE_BEFORE, err));
  return sweep(probe, SD_DIE_IN_LENGTH, err);
}

sd_status sd_check_cut_inside_packets(sd_probe *probe, sd_error *err) {
  SD_TRY(sweep(probe, SD_DIE_HALF_WAY, err));
  SD_TRY(sweep(probe, SD_DIE_AFTER_LENGTH, err));
  return sweep(probe, SD_DIE_BEFORE_LAST_BYTE, err);
}

sd_status sd_check_cut_at_replies(sd_probe *probe, sd_error *err) {
  SD_TRY(sweep(probe, SD_DIE_IN_REPLY, err));
  return sweep(probe, SD_DIE_BEFORE_REPLY, err);
}
