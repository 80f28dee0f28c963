// Sessions that reach their time limit at an awkward moment.
#include <math.h>

#include "probe/checks/checks.h"
#include "probe/diagnosis.h"
#include "probe/startup.h"

// Whole seconds, which is all that TVM's C++ server takes.
enum { TIMEOUT_MIN_S = 1, TIMEOUT_MAX_S = 16 };
static const double MARGIN_S = 0.2;

typedef struct timed_session {
  sd_session session;
  double timeout_s;
  int64_t start_ns; // no earlier than the server's own start of the clock
  bool is_staged;   // from here on, expiry is what the check wants
} timed_session;

static double seconds_left(const timed_session *timed) {
  return fmax(0, timed->timeout_s - sd_seconds_since(timed->start_ns));
}

typedef sd_status scene(sd_probe *probe, timed_session *timed, sd_error *err);

// On a slow server the session may expire before the scene is set; then it gets twice as long.
static sd_status play(sd_probe *probe, scene *run, sd_error *err) {
  for (int timeout_s = TIMEOUT_MIN_S;; timeout_s *= 2) {
    timed_session timed = {SD_SESSION_CLOSED, timeout_s};
    int64_t asked_ns = sd_now_ns();
    sd_status status = sd_probe_enter(probe, &timed.session, timeout_s, err);
    timed.start_ns = sd_now_ns();
    if (status == SD_OK) status = run(probe, &timed, err);
    if (sd_is_peer_failure(status) && timed.is_staged) sd_probe_blame(probe, false, err);
    sd_session_abandon(&timed.session);
    bool ran_out =
        status == SD_CLOSED && !timed.is_staged && sd_seconds_since(asked_ns) >= timeout_s;
    if (!ran_out || timeout_s >= TIMEOUT_MAX_S) return status;
  }
}

typedef struct expiry {
  sd_probe *probe;
  const timed_session *timed;
  sd_deadline deadline;
  sd_server_watch watch;
} expiry;

static sd_status check_expiry(void *context, sd_error *err) {
  expiry *self = context;
  bool is_over = sd_deadline_passed(self->deadline) ||
                 (seconds_left(self->timed) == 0 && sd_server_is_stuck(self->probe, &self->watch));
  return is_over ? sd_fail(err, SD_TIMEOUT, "the session goes on") : SD_OK;
}

// The server must end the session, with or without a word, within the limit after its timeout.
static sd_status await_expiry(sd_probe *probe, timed_session *timed, sd_error *err) {
  sd_session *session = &timed->session;
  timed->is_staged = true;
  expiry awaited = {probe, timed, sd_deadline_in(seconds_left(timed) + probe->now.limit_s)};
  session->link.wait_policy = (sd_wait_policy){check_expiry, &awaited};
  mrt_packet reply;
  sd_status status = sd_session_receive(session, MRT_RPC_RETURN, &reply, err);
  session->link.wait_policy = (sd_wait_policy){0};
  sd_server_watch_free(&awaited.watch);
  if (status == SD_OK || status == SD_TIMEOUT)
    return sd_probe_object(probe, "no-recovery", err, "a session went on past its timeout after %s",
                           probe->now.fault);
  probe->now.fault_ns = sd_now_ns();
  return status == SD_CLOSED || status == SD_FAILED ? SD_OK : status;
}

// The expired client is still connected while the next one comes.
static sd_status expire_and_recover(sd_probe *probe, timed_session *timed, sd_error *err) {
  SD_TRY(await_expiry(probe, timed, err));
  return sd_probe_recover(probe, err);
}

static sd_status stay_idle(sd_probe *probe, timed_session *timed, sd_error *err) {
  sd_probe_fault(probe, "a client stayed idle beyond its timeout of %g s", timed->timeout_s);
  return expire_and_recover(probe, timed, err);
}

static sd_status stay_in_kernel(sd_probe *probe, timed_session *timed, sd_error *err) {
  double kernel_s = timed->timeout_s + 2 * probe->now.limit_s + 1;
  SD_TRY(sd_probe_start_kernel(probe, &timed->session, sd_kernel_sleep_action(kernel_s), err));
  sd_probe_fault(probe, "a kernel ran beyond its session's timeout of %g s", timed->timeout_s);
  return expire_and_recover(probe, timed, err);
}

static sd_status stay_in_reply(sd_probe *probe, timed_session *timed, sd_error *err) {
  SD_AUTO_KNOWN_TENSOR data = {0};
  sd_link_narrow(&timed->session.link);
  SD_TRY(sd_probe_fill(probe, &timed->session, SD_CPU, SD_LARGE_TENSOR_SIZE, &data, err));
  timed->is_staged = true;
  sd_probe_fault(probe, "a session's timeout fell in the middle of a large reply");
  sd_status status =
      sd_probe_verify(probe, &timed->session, &data, seconds_left(timed) + MARGIN_S, err);
  probe->now.fault_ns = sd_now_ns();
  // The reply may end short, but what there is of it must be right.
  return status == SD_CLOSED ? SD_OK : status;
}

static sd_status freeze_server(sd_probe *probe, timed_session *timed, sd_error *err) {
  sd_launcher_signal_all(&probe->server_launcher, SIGSTOP);
  sd_status status = sd_pause(seconds_left(timed) + MARGIN_S, err);
  sd_launcher_signal_all(&probe->server_launcher, SIGCONT);
  SD_TRY(status);
  sd_probe_fault(probe, "the server was frozen beyond a session's timeout, and resumed");
  // A timer that counts only the time in which the server ran is as good.
  timed->start_ns = sd_now_ns();
  return expire_and_recover(probe, timed, err);
}

static sd_status kill_listener(sd_probe *probe, timed_session *timed, sd_error *err) {
  pid_t listener = sd_launcher_listener(&probe->server_launcher, probe->server.port);
  if (!listener) return sd_fail(err, SD_ABSENT, "the listening process was not found");
  kill(listener, SIGKILL);
  sd_probe_fault(probe, "the listening process was killed");
  SD_TRY(await_expiry(probe, timed, err));
  return sd_probe_restart(probe, err);
}

sd_status sd_check_idle_timeout(sd_probe *probe, sd_error *err) {
  return play(probe, stay_idle, err);
}

sd_status sd_check_kernel_timeout(sd_probe *probe, sd_error *err) {
  return play(probe, stay_in_kernel, err);
}

sd_status sd_check_timeout_in_reply(sd_probe *probe, sd_error *err) {
  return play(probe, stay_in_reply, err);
}

sd_status sd_check_frozen_server(sd_probe *probe, sd_error *err) {
  return play(probe, freeze_server, err);
}

sd_status sd_check_listener_killed(sd_probe *probe, sd_error *err) {
  return play(probe, kill_listener, err);
}
