// Hundreds of connections in a row, under the leak census if the probe starts the server.
#include "leak/conclude.h"
#include "probe/checks/checks.h"
#include "probe/startup.h"

// Every round is alike, so that a server that leaks grows by the same amount in each.
enum { ROUND_SIZE = 5 };

static sd_status abandon_measurement(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  uint64_t stream = 0;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  SD_TRY(sd_probe_measure(probe, &session, err));
  return sd_session_new_stream(&session, SD_CPU, &stream, err);
}

// A server is at rest, and done with the session before, when it has just begun the next.
static sd_status take_census(sd_probe *probe, sd_census *census, size_t connections,
                             sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  SD_TRY(sd_probe_enter(probe, &session, 0, err));
  if (census) sd_census_sample(census, connections);
  return sd_session_finish(&session, err);
}

static sd_status soak(sd_probe *probe, sd_census *census, sd_error *err) {
  for (size_t done = 0; done < probe->settings->soak_connections; done++) {
    sd_probe_fault(probe, "%zu connections in a row", done);
    size_t place = done % ROUND_SIZE;
    if (place == ROUND_SIZE - 1) SD_TRY(take_census(probe, census, done, err));
    else if (place % 2 == 0) SD_TRY(abandon_measurement(probe, err));
    else SD_TRY(sd_probe_recover(probe, err));
  }
  return sd_probe_recover(probe, err);
}

static void judge(sd_probe *probe, sd_census *census) {
  sd_report *report = probe->report;
  size_t earlier = report->findings.count;
  sd_leak_conclude(census, &(sd_leak_rules){0}, NULL, report);
  for (size_t i = earlier; i < report->findings.count; i++)
    sd_probe_claim(probe, report->findings.items[i]);
}

// A server that cannot start under the census is not at fault, if it can without.
static sd_status soak_without_census(sd_probe *probe, sd_error *err) {
  sd_error cause = *err;
  SD_TRY(sd_probe_restart(probe, err));
  sd_strings_add(&probe->report->unseen,
                 "the soak had no leak census, since the server does not start under it: %s",
                 cause.message);
  return soak(probe, NULL, err);
}

sd_status sd_check_soak(sd_probe *probe, sd_error *err) {
  if (!sd_launcher_listener(&probe->server_launcher, probe->server.port)) {
    probe->now.remark = "no leak census: that needs the server among the processes of --start";
    return soak(probe, NULL, err);
  }
  SD_AUTO(sd_census) *census = NULL;
  SD_TRY(sd_census_open(true, &census, err));
  sd_probe_take_down(probe);
  sd_status status = sd_probe_bring_up(probe, sd_census_environment(census), err);
  if (sd_is_peer_failure(status)) return soak_without_census(probe, err);
  if (status == SD_OK) {
    sd_census_watch(census, sd_job_pid(probe->server_launcher.job));
    status = soak(probe, census, err);
  }
  if (status == SD_OK) judge(probe, census);
  else if (sd_is_peer_failure(status)) sd_probe_blame(probe, true, err);
  // It must not outlive the census that it reports to.
  sd_probe_take_down(probe);
  return status;
}
