// The runner: chooses the checks, keeps a working server under them, and tabulates what they saw.
#include "probe/probe.h"

#include <stdio.h>

#include "base/install.h"
#include "base/text.h"
#include "probe/checks/checks.h"
#include "probe/checks/steps.h"
#include "probe/guard.h"
#include "probe/results.h"
#include "probe/startup.h"
#include "process/interrupt.h"

static const double RECOVERY_S = 5;
// TVM's server notices an unused ticket after up to 8 s, and retries its tracker every 5 s.
static const double POLLED_RECOVERY_S = 15;
enum { KERNEL_SIZE_MAX = 16 << 20 };

static bool is_named(const sd_probe_settings *settings, const sd_check *check) {
  if (settings->time_s > 0 && check->run == sd_check_sequences) return true;
  for (const char *const *name = settings->only; name && *name; name++)
    if (strcmp(*name, check->name) == 0) return true;
  return false;
}

static bool is_chosen(const sd_probe_settings *settings, const sd_check *check) {
  bool takes_all = !settings->only && settings->time_s == 0;
  return takes_all || is_named(settings, check);
}

static sd_status check_name(const char *name, sd_error *err) {
  sd_nearest nearest = {.typed = name};
  for (size_t i = 0; sd_check_at(i); i++) {
    if (strcmp(sd_check_at(i)->name, name) == 0) return SD_OK;
    sd_nearest_offer(&nearest, sd_check_at(i)->name);
  }
  return sd_fail(err, SD_INVALID,
                 "there is no check '%.80s'\n  Did you mean %s? --list shows them all", name,
                 nearest.best);
}

static sd_status check_settings(const sd_probe_settings *settings, sd_error *err) {
  SD_TRY(sd_guard_address(&settings->address, settings->allow_remote, err));
  if (settings->address.port == 0)
    return sd_fail(err, SD_INVALID, "nothing can listen on port 0\n  Give the port in use");
  if (strlen(settings->key) > MRT_KEY_MAX || strpbrk(settings->key, " \t\r\n"))
    return sd_fail(err, SD_INVALID, "a key is one word of at most %d bytes", MRT_KEY_MAX);
  for (const char *const *name = settings->only; name && *name; name++)
    SD_TRY(check_name(*name, err));
  sd_probe_steps steps;
  return settings->steps ? sd_probe_steps_parse(settings->steps, &steps, err) : SD_OK;
}

static sd_status read_kernel(const sd_probe_settings *settings, sd_buffer *kernel, sd_error *err) {
  if (settings->without_kernel) return SD_OK;
  const char *path = settings->kernel_path;
  char installed[PATH_MAX];
  if (!path) SD_TRY(sd_install_path("libexec/shakedown/probe_kernel.so", installed, err));
  SD_TRY(sd_read_file(path ? path : installed, KERNEL_SIZE_MAX, kernel, err));
  return kernel->size ? SD_OK : sd_fail(err, SD_INVALID, "the kernel's file is empty");
}

// The needs that the settings alone decide.
static unsigned met_by_settings(const sd_probe_settings *settings, const sd_check *check) {
  return (settings->without_kernel ? 0 : SD_NEEDS_KERNEL) |
         (settings->through_tracker ? SD_NEEDS_TRACKER : 0) |
         (settings->start ? SD_NEEDS_PROCESSES : 0) |
         (settings->start_tracker ? SD_NEEDS_TRACKER_COMMAND : 0) |
         (settings->with_long || is_named(settings, check) ? SD_NEEDS_LONG : 0) |
         (settings->has_seed || settings->steps || settings->time_s > 0 ? SD_NEEDS_SEED : 0);
}

static sd_status check_needs(const sd_probe_settings *settings, const sd_check *check,
                             sd_error *err) {
  unsigned unmet = check->needs & ~met_by_settings(settings, check);
  if (!unmet) return SD_OK;
  SD_AUTO_FREE char *needs = sd_describe_needs(unmet);
  return sd_fail(err, SD_ABSENT, "needs %s", needs);
}

static sd_status check_server_suits(sd_probe *probe, const sd_check *check, sd_error *err) {
  if (check->needs & SD_NEEDS_KERNEL && !probe->kernel.size)
    return sd_fail(err, SD_ABSENT, "needs a kernel that the server can load");
  if (check->needs & SD_NEEDS_PROCESSES &&
      !sd_launcher_listener(&probe->server_launcher, probe->server.port))
    return sd_fail(err, SD_ABSENT, "the server was not found among the processes of --start");
  return SD_OK;
}

static void clear_check(sd_probe *probe) {
  free(probe->now.fault);
  free(probe->now.difference);
  free(probe->now.repeat_options);
  sd_finding_free(probe->now.finding);
  probe->now = (sd_check_state){0};
}

static void begin_check(sd_probe *probe, const sd_check *check) {
  double given_s = probe->settings->recovery_s;
  clear_check(probe);
  probe->now.check = check;
  probe->now.limit_s = given_s > 0 ? given_s : check->polled ? POLLED_RECOVERY_S : RECOVERY_S;
  sd_probe_fault(probe, "an ordinary session");
}

static void show_progress(const char *name) {
  if (isatty(STDERR_FILENO)) fprintf(stderr, "\r%-40s\r", name);
}

static sd_status cause_and_recover(sd_probe *probe, const sd_check *check, sd_error *err) {
  SD_TRY(check_server_suits(probe, check, err));
  sd_status status = check->run(probe, err);
  if (status == SD_OK && !probe->now.recovered) status = sd_probe_recover(probe, err);
  if (sd_is_peer_failure(status)) sd_probe_blame(probe, false, err);
  return status;
}

// Fails if the run cannot go on.
static sd_status run_check(sd_probe *probe, const sd_check *check, sd_results *results,
                           sd_error *err) {
  sd_status status = check_needs(probe->settings, check, err);
  begin_check(probe, check);
  show_progress(check->name);
  if (status == SD_OK && !probe->is_up) SD_TRY(sd_probe_revive(probe, err));
  probe->now.fault_ns = sd_now_ns();
  sd_results_begin(results);
  if (status == SD_OK) status = cause_and_recover(probe, check, err);
  sd_probe_publish(probe);
  sd_results_add(results, probe, status, err);
  if (status == SD_ABSENT && is_named(probe->settings, check))
    sd_strings_add(&probe->report->unseen, "%s was skipped: %s", check->name, err->message);
  if (sd_is_peer_failure(status)) probe->is_up = false;
  return sd_is_peer_failure(status) || status == SD_ABSENT ? SD_OK : status;
}

// The first check is made even if it was not chosen, but then it has a row only if it fails.
static sd_status run_first_check(sd_probe *probe, sd_results *results, sd_error *err) {
  const sd_check *check = sd_check_at(0);
  begin_check(probe, check);
  sd_results_begin(results);
  sd_status status = cause_and_recover(probe, check, err);
  sd_probe_publish(probe);
  if (status != SD_OK || is_chosen(probe->settings, check))
    sd_results_add(results, probe, status, err);
  if (!sd_is_peer_failure(status)) return status;
  return sd_fail(err, SD_ABSENT, "no fault can be judged while an ordinary session fails");
}

static void explain_stop(sd_probe *probe, const char *last_check, sd_status status,
                         const sd_error *err) {
  if (sd_is_peer_failure(status) && !probe->settings->start)
    sd_strings_add(&probe->report->notes,
                   "the server is dead after %s, so the probe stopped there; restart it, and give "
                   "--start 'COMMAND' to run every check",
                   last_check);
  else
    sd_strings_add(&probe->report->unseen, "the probe stopped after %s: %s", last_check,
                   err->message);
}

static sd_status run_checks(sd_probe *probe, sd_error *err) {
  sd_results results = sd_results_open(probe->report);
  sd_status status = run_first_check(probe, &results, err);
  for (size_t i = 1; sd_check_at(i); i++) {
    const sd_check *check = sd_check_at(i);
    if (!is_chosen(probe->settings, check)) continue;
    size_t rows_before = results.count;
    if (status == SD_OK) status = run_check(probe, check, &results, err);
    if (results.count == rows_before) sd_results_add_not_run(&results, check);
  }
  // The user must learn that the server is dead even if no check is left.
  if (status == SD_OK && !probe->is_up && !probe->settings->start)
    status = sd_probe_revive(probe, err);
  show_progress("");
  sd_results_close(&results, probe);
  // Bad usage has no report, so it must not take the place of a finding.
  if (status == SD_INVALID && !results.failed) return status;
  if (status != SD_OK) explain_stop(probe, results.last_made, status, err);
  return SD_OK;
}

static void end_probe(sd_probe *probe) {
  sd_launcher_stop(&probe->server_launcher);
  sd_launcher_stop(&probe->tracker_launcher);
  sd_buffer_free(&probe->kernel);
  clear_check(probe);
}

sd_status sd_probe_check_settings(const sd_probe_settings *settings, sd_error *err) {
  SD_TRY(check_settings(settings, err));
  for (size_t i = 0; sd_check_at(i); i++) {
    const sd_check *check = sd_check_at(i);
    if (is_named(settings, check) && check_needs(settings, check, err) != SD_OK)
      return sd_fail(err, SD_INVALID, "the check %s %s", check->name, err->message);
  }
  return SD_OK;
}

sd_status sd_probe_run(const sd_probe_settings *settings, sd_report *report, sd_error *err) {
  SD_TRY(sd_probe_check_settings(settings, err));
  SD_CLEANUP(end_probe)
  sd_probe probe = {settings, report, {settings->start}, {settings->start_tracker}};
  if (!settings->through_tracker) probe.server = settings->address;
  // Bytes that an earlier run left in the server's memory must not pass for the right ones.
  probe.pattern_seed = (uint64_t)sd_now_ns();
  SD_TRY(read_kernel(settings, &probe.kernel, err));
  sd_interrupt_catch();
  begin_check(&probe, sd_check_at(0));
  sd_status status = sd_probe_bring_up(&probe, NULL, err);
  if (status == SD_OK && sd_probe_survey(&probe, err) != SD_OK)
    status =
        err->status == SD_INVALID ? SD_INVALID : sd_wrap(err, "a first, ordinary session failed");
  if (status == SD_OK) return run_checks(&probe, err);
  // A busy server and a name that does not resolve are inconclusive, not bad usage.
  return status == SD_INVALID ? status : (err->status = SD_FAILED);
}
