// Accidents at the tracker, and of the tracker.
#include "probe/checks/checks.h"
#include "probe/startup.h"

enum { WAITER_COUNT = 3, UNKNOWN_CODE = 99 };
static const double SHORT_OUTAGE_S = 1;
// TVM's server gives up on its tracker after a minute.
static const double LONG_OUTAGE_S = 72;
// A tracker learns of a closed connection at once, or not until it next writes to it.
static const double NOTICE_S = 1;

sd_status sd_check_unused_ticket(sd_probe *probe, sd_error *err) {
  mrt_ticket ticket;
  SD_TRY(sd_probe_take_ticket(probe, &ticket, err));
  sd_probe_fault(probe, "a client took a ticket and never connected");
  return SD_OK;
}

static sd_status await_pending(sd_probe *probe, int64_t least, int64_t most, sd_queue_state *queue,
                               sd_error *err) {
  for (sd_deadline deadline = sd_deadline_in(NOTICE_S);;) {
    SD_TRY(sd_probe_summary(probe, queue, err));
    if ((queue->pending >= least && queue->pending <= most) || sd_deadline_passed(deadline))
      return SD_OK;
    SD_TRY(sd_pause(SD_POLL_S, err));
  }
}

static sd_status queue_and_leave(sd_probe *probe, int64_t pending_before, sd_error *err) {
  sd_link waiters[WAITER_COUNT];
  size_t count = 0;
  sd_status status = SD_OK;
  while (status == SD_OK && count < WAITER_COUNT)
    status = sd_probe_request(probe, &waiters[count++], err);
  sd_queue_state queue;
  if (status == SD_OK)
    status = await_pending(probe, pending_before + WAITER_COUNT, INT64_MAX, &queue, err);
  while (count > 0) sd_link_close(&waiters[--count]);
  return status;
}

sd_status sd_check_departed_waiters(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION holder = SD_SESSION_CLOSED;
  sd_queue_state before, after;
  SD_TRY(sd_probe_enter(probe, &holder, 0, err));
  SD_TRY(sd_probe_summary(probe, &before, err));
  if (before.free > 0) return sd_fail(err, SD_ABSENT, "nobody waits while other servers are free");
  SD_TRY(queue_and_leave(probe, before.pending, err));
  sd_probe_fault(probe, "%d clients that waited at the tracker died", WAITER_COUNT);
  SD_TRY(await_pending(probe, 0, before.pending + WAITER_COUNT - 1, &after, err));
  if (after.pending >= before.pending + WAITER_COUNT)
    sd_probe_warn(probe, "unreleased-handle",
                  "the tracker still counts clients that have left as pending");
  probe->now.fault_ns = sd_now_ns();
  return sd_session_finish(&holder, err);
}

// The second message of such a client asks for the summary, so no ticket is at stake.
static sd_status die_at_tracker(sd_probe *probe, size_t message, sd_death_place place,
                                sd_error *err) {
  SD_AUTO_LINK link = sd_probe_link(probe);
  link.fault = (sd_client_fault){message, place};
  sd_status status = sd_tracker_connect(&link, &probe->settings->address, err);
  if (status == SD_OK) status = sd_tracker_ask(&link, MRT_TRACKER_SUMMARY, "", err);
  SD_TRY(sd_as_planned(&link, status));
  sd_probe_fault(probe, "a client died %s its %s to the tracker", sd_death_place_name(place),
                 message == 1 ? "greeting" : "request");
  return sd_probe_recover(probe, err);
}

sd_status sd_check_tracker_cuts(sd_probe *probe, sd_error *err) {
  static const sd_death_place places[] = {SD_DIE_BEFORE, SD_DIE_IN_LENGTH, SD_DIE_BEFORE_LAST_BYTE,
                                          SD_DIE_BEFORE_REPLY, SD_DIE_IN_REPLY};
  SD_TRY(die_at_tracker(probe, 1, SD_DIE_BEFORE, err));
  SD_TRY(die_at_tracker(probe, 1, SD_DIE_HALF_WAY, err));
  for (size_t i = 0; i < SD_COUNT(places); i++) SD_TRY(die_at_tracker(probe, 2, places[i], err));

  SD_AUTO_LINK link = sd_probe_link(probe);
  sd_queue_state queue;
  SD_TRY(sd_tracker_connect(&link, &probe->settings->address, err));
  link.fault = (sd_client_fault){.pieces = 64, .pause_s = 0.002};
  sd_probe_fault(probe, "a client wrote to the tracker a byte at a time");
  SD_TRY(sd_tracker_summary(&link, probe->settings->key, &probe->server, &queue, err));
  sd_probe_fault(probe, "a client sent the tracker the unknown code %d", UNKNOWN_CODE);
  SD_TRY(sd_tracker_ask(&link, (mrt_tracker_code)UNKNOWN_CODE, "", err));
  return sd_link_leave(&link, err);
}

static sd_status take_tracker_away(sd_probe *probe, double seconds, sd_error *err) {
  sd_launcher_stop(&probe->tracker_launcher);
  SD_TRY(sd_pause(seconds, err));
  SD_TRY(sd_probe_bring_up_tracker(probe, err));
  sd_probe_fault(probe, "the tracker was killed, and came back after %g s", seconds);
  return SD_OK;
}

sd_status sd_check_tracker_restart(sd_probe *probe, sd_error *err) {
  return take_tracker_away(probe, SHORT_OUTAGE_S, err);
}

sd_status sd_check_tracker_outage(sd_probe *probe, sd_error *err) {
  return take_tracker_away(probe, LONG_OUTAGE_S, err);
}
