#include "probe/startup.h"

#include <errno.h>
#include <math.h>

#include "probe/access.h"
#include "probe/devices.h"
#include "probe/measurement.h"
#include "probe/verdict.h"

enum { LAST_WORDS = 4, ATTRIBUTE_EXISTS = 0 };

static sd_status command_failed(sd_launcher *launcher, const char *option, sd_error *err) {
  SD_AUTO_STRINGS lines = {0};
  SD_AUTO_BUFFER words = {0};
  sd_launcher_last_words(launcher, LAST_WORDS, &lines);
  SD_EACH(line, &lines) sd_buffer_printf(&words, "\n  It wrote: %.200s", *line);
  return sd_fail(err, SD_CLOSED, "the command of %s %s before it served anyone%s", option,
                 sd_describe_exit(sd_job_wait_status(launcher->job)).text, sd_buffer_text(&words));
}

static sd_status check_commands(sd_probe *probe, sd_error *err) {
  if (sd_launcher_has_failed(&probe->tracker_launcher))
    return command_failed(&probe->tracker_launcher, "--start-tracker", err);
  if (sd_launcher_has_failed(&probe->server_launcher))
    return command_failed(&probe->server_launcher, "--start", err);
  return SD_OK;
}

// The checks would hit that other program, and a restart would cure nothing.
static sd_status refuse_if_taken(sd_probe *probe, const char *option, sd_error *err) {
  SD_AUTO_LINK link = sd_probe_link(probe);
  if (sd_link_connect(&link, &probe->settings->address, err) != SD_OK) return SD_OK;
  return sd_fail(err, SD_INVALID,
                 "something listens on %s already\n  Stop it, choose another port, or leave out %s",
                 sd_address_format(&probe->settings->address).text, option);
}

static sd_status launch(sd_probe *probe, sd_launcher *launcher, const char *const *env,
                        sd_error *err) {
  if (!launcher->command || launcher->job) return SD_OK;
  bool is_tracker = launcher == &probe->tracker_launcher;
  if (!*launcher->folder && is_tracker == probe->settings->through_tracker)
    SD_TRY(refuse_if_taken(probe, is_tracker ? "--start-tracker" : "--start", err));
  return sd_launcher_start(launcher, env, err);
}

static bool is_refusal(sd_status status, const sd_error *err) {
  return status == SD_CLOSED && err->os_error == ECONNREFUSED;
}

static sd_status explain(const sd_probe *probe, sd_status status, sd_error *err) {
  const sd_probe_settings *settings = probe->settings;
  sd_address_text at = sd_address_format(&settings->address);
  if (is_refusal(status, err))
    return sd_fail(err, status, "nothing is listening on %s\n  %s", at.text,
                   settings->start ? "Check that the command of --start binds that address"
                                   : "Start it, or let the probe do so with --start 'COMMAND'");
  if (!sd_is_peer_failure(status)) return status;
  return sd_fail(
      err, status, "%s does not answer as a TVM RPC %s: %s\n  %s", at.text,
      settings->through_tracker ? "tracker" : "server", err->message,
      status == SD_TIMEOUT        ? "It speaks another protocol, or is stuck and needs a restart"
      : settings->through_tracker ? "Check the port; a server takes --server"
                                  : "Check the port; a tracker takes --tracker and --key");
}

static sd_status ask_tracker(sd_probe *probe, sd_queue_state *queue, sd_deadline deadline,
                             sd_error *err) {
  for (;;) {
    sd_status status = sd_probe_summary(probe, queue, err);
    bool is_starting = probe->server_launcher.job || probe->tracker_launcher.job;
    if (!is_refusal(status, err) || !is_starting || sd_deadline_passed(deadline))
      return explain(probe, status, err);
    SD_TRY(check_commands(probe, err));
    SD_TRY(sd_pause(SD_POLL_S, err));
  }
}

static sd_status await_registration(sd_probe *probe, sd_deadline deadline, sd_error *err) {
  for (sd_queue_state queue;;) {
    SD_TRY(ask_tracker(probe, &queue, deadline, err));
    if (queue.listed > 0 || queue.free > 0) return SD_OK;
    if (sd_deadline_passed(deadline))
      return sd_fail(
          err, SD_TIMEOUT,
          "the tracker has no server with the key '%s'\n  Start one, or check --key; its "
          "keys are: %s",
          probe->settings->key, *queue.known_keys ? queue.known_keys : "none");
    SD_TRY(check_commands(probe, err));
    SD_TRY(sd_pause(SD_POLL_S, err));
  }
}

static sd_status visit_through_tracker(sd_probe *probe, sd_session *session, sd_deadline deadline,
                                       sd_error *err) {
  SD_TRY(await_registration(probe, deadline, err));
  sd_status status = sd_probe_enter(probe, session, 0, err);
  SD_TRY(check_commands(probe, err));
  if (!sd_is_peer_failure(status)) return status;
  return sd_fail(
      err, status,
      "no server with the key '%s' took a client: %s\n  Raise --wait if they are busy, or "
      "restart them",
      probe->settings->key, err->message);
}

static sd_status visit_directly(sd_probe *probe, sd_session *session, sd_deadline deadline,
                                sd_error *err) {
  for (;;) {
    mrt_ticket ticket;
    SD_TRY(sd_probe_take_ticket(probe, &ticket, err));
    sd_status status = sd_probe_redeem(probe, &ticket, session, err);
    if (status == SD_DENIED && probe->has_served) status = err->status = SD_CLOSED;
    if (status == SD_DENIED)
      return sd_fail(err, SD_INVALID,
                     "the server refused the key '%s'\n  Give its key with --key; one that is "
                     "registered with a tracker is reached with --tracker",
                     probe->settings->key);
    SD_TRY(check_commands(probe, err));
    // A port forwarder accepts and then closes until the server behind it is up, and a server may
    // turn clients away until it has noticed that the last one left.
    bool may_come = probe->server_launcher.job || probe->has_served;
    if (status != SD_CLOSED || !may_come || sd_deadline_passed(deadline))
      return explain(probe, status, err);
    SD_TRY(sd_pause(SD_POLL_S, err));
  }
}

sd_status sd_probe_bring_up_tracker(sd_probe *probe, sd_error *err) {
  sd_queue_state queue;
  SD_TRY(launch(probe, &probe->tracker_launcher, NULL, err));
  return ask_tracker(probe, &queue, sd_deadline_in(probe->settings->wait_s), err);
}

sd_status sd_probe_bring_up(sd_probe *probe, const char *const *env, sd_error *err) {
  const sd_probe_settings *settings = probe->settings;
  bool is_launched = settings->start || settings->start_tracker;
  sd_deadline deadline = sd_deadline_in(is_launched ? settings->wait_s : probe->now.limit_s);
  // A server that finds no tracker sleeps for seconds before it tries again.
  if (settings->start_tracker) SD_TRY(sd_probe_bring_up_tracker(probe, err));
  SD_TRY(launch(probe, &probe->server_launcher, env, err));

  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  double limit_s = probe->now.limit_s;
  if (is_launched) probe->now.limit_s = fmax(limit_s, settings->wait_s);
  sd_status status = settings->through_tracker
                         ? visit_through_tracker(probe, &session, deadline, err)
                         : visit_directly(probe, &session, deadline, err);
  probe->now.limit_s = limit_s;
  SD_TRY(status);
  probe->dialect = session.dialect;
  probe->is_up = probe->has_served = true;
  return sd_session_finish(&session, err);
}

void sd_probe_take_down(sd_probe *probe) {
  probe->is_up = false;
  sd_launcher_stop(&probe->server_launcher);
  // It may come back on another port.
  if (probe->settings->through_tracker && probe->settings->start) probe->server.port = 0;
}

sd_status sd_probe_restart(sd_probe *probe, sd_error *err) {
  sd_probe_take_down(probe);
  sd_status status = sd_probe_bring_up(probe, NULL, err);
  if (sd_is_peer_failure(status)) sd_probe_blame(probe, true, err);
  probe->now.fault_ns = sd_now_ns();
  return status;
}

static bool tracker_answers(const sd_probe *probe) {
  sd_queue_state queue;
  sd_error ignored;
  return sd_probe_summary(probe, &queue, &ignored) == SD_OK;
}

sd_status sd_probe_revive(sd_probe *probe, sd_error *err) {
  free(SD_MOVE(probe->now.difference));
  if (probe->tracker_launcher.job && !tracker_answers(probe))
    sd_launcher_stop(&probe->tracker_launcher);
  sd_probe_take_down(probe);
  return sd_probe_bring_up(probe, NULL, err);
}

static sd_status ask_whether_exists(sd_session *session, DLDevice device, bool *exists,
                                    sd_error *err) {
  mrt_wire_value arguments[] = {MRT_WIRE_DEVICE_OF(device), MRT_WIRE_INT_OF(ATTRIBUTE_EXISTS)};
  mrt_wire_value answer = {0};
  sd_status status = sd_session_system(session, MRT_RPC_GET_ATTRIBUTE, arguments,
                                       SD_COUNT(arguments), &answer, err);
  *exists = (answer.kind == MRT_WIRE_INT || answer.kind == MRT_WIRE_BOOL) && answer.integer != 0;
  return status == SD_FAILED ? SD_OK : status;
}

static sd_status find_accelerator(sd_probe *probe, sd_session *session, sd_error *err) {
  DLDevice device = probe->settings->accelerator;
  bool exists = device.device_type == kDLCPU;
  if (device.device_type && !exists) {
    SD_TRY(ask_whether_exists(session, device, &exists, err));
    if (!exists)
      return sd_fail(err, SD_INVALID,
                     "the server has no device %s\n  Leave out --device to use the "
                     "first that it has",
                     sd_device_format(device).text);
  }
  for (size_t i = 0; !exists && sd_accelerator_type(i); i++) {
    device.device_type = (DLDeviceType)sd_accelerator_type(i);
    SD_TRY(ask_whether_exists(session, device, &exists, err));
  }
  probe->accelerator = exists ? device : SD_CPU;
  return SD_OK;
}

static sd_status choose_stream_device(sd_probe *probe, sd_session *session, sd_error *err) {
  uint64_t stream = 0;
  probe->stream_device = probe->accelerator;
  if (probe->settings->accelerator.device_type) return SD_OK;
  sd_status status = sd_session_new_stream(session, SD_CPU, &stream, err);
  if (!stream) return status == SD_FAILED ? SD_OK : status;
  probe->stream_device = SD_CPU;
  return sd_session_on_stream(session, MRT_RPC_FREE_STREAM, SD_CPU, stream, err);
}

// The evaluator has gained arguments over the releases, and refuses any count but its own.
static sd_status try_kernel(sd_probe *probe, sd_session *session, sd_error *err) {
  static const size_t arities[] = {12, 11, 10, 8};
  sd_loaded_kernel kernel;
  SD_TRY(sd_probe_load_module(probe, session, &kernel, err));
  sd_status status = SD_FAILED;
  for (size_t i = 0; status == SD_FAILED && i < SD_COUNT(arities); i++) {
    probe->evaluator_arity = arities[i];
    status = sd_probe_make_evaluator(probe, session, &kernel, err);
  }
  return status;
}

sd_status sd_probe_survey(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  SD_TRY(find_accelerator(probe, &session, err));
  SD_TRY(choose_stream_device(probe, &session, err));
  sd_status status = probe->kernel.size ? try_kernel(probe, &session, err) : SD_OK;
  if (status != SD_OK && status != SD_FAILED) return status;
  if (status == SD_FAILED) {
    sd_strings_add(&probe->report->unseen,
                   "the server cannot load the probe's kernel, so none was run: %s\n  Compile "
                   "share/shakedown/probe/probe_kernel.c for it and pass that with --kernel, or "
                   "accept this with --no-kernel",
                   err->message);
    sd_buffer_free(&probe->kernel);
  }
  return sd_session_finish(&session, err);
}
