#include "probe/verdict.h"

#include "probe/client/pattern.h"
#include "probe/diagnosis.h"

enum { LAST_WORDS = 3 };

#define FORMAT_ARGUMENTS(format)                                                                   \
  ({                                                                                               \
    va_list arguments;                                                                             \
    va_start(arguments, format);                                                                   \
    char *formatted = sd_vformat(format, arguments);                                               \
    va_end(arguments);                                                                             \
    formatted;                                                                                     \
  })

void sd_probe_fault(sd_probe *probe, const char *format, ...) {
  free(probe->now.fault);
  probe->now.fault = FORMAT_ARGUMENTS(format);
  probe->now.fault_ns = sd_now_ns();
  probe->now.recovered = probe->now.server_is_stuck = false;
}

sd_status sd_probe_compare(sd_probe *probe, const char *what, sd_bytes got, sd_bytes expected,
                           sd_error *err) {
  free(probe->now.difference);
  probe->now.difference = sd_describe_difference(got, expected);
  return probe->now.difference ? sd_fail(err, SD_FAILED, "%s came back wrong", what) : SD_OK;
}

bool sd_is_peer_failure(sd_status status) {
  return status == SD_TIMEOUT || status == SD_CLOSED || status == SD_FAILED ||
         status == SD_PROTOCOL;
}

void sd_probe_claim(const sd_probe *probe, sd_finding *finding) {
  const char *name = probe->now.check->name, *options = probe->now.repeat_options;
  sd_set_text(&finding->repeat, "%s --only %s%s", probe->settings->repeat, name,
              options ? options : "");
  sd_set_text(&finding->check, "%s", name);
}

// Takes over the summary.
static sd_finding *new_finding(const sd_probe *probe, const char *kind, sd_level level,
                               sd_certainty certainty, char *summary) {
  sd_finding *finding = sd_finding_new(kind, level, certainty);
  finding->summary = summary;
  finding->advice = sd_copy_text(probe->now.check->advice);
  sd_fingerprint_add(finding, probe->now.check->name);
  sd_fingerprint_add(finding, sd_level_name(level));
  sd_probe_claim(probe, finding);
  return finding;
}

static void add_server_state(sd_probe *probe, sd_finding *finding) {
  sd_launcher *launcher = &probe->server_launcher;
  if (!launcher->job) return;
  if (sd_job_exited(launcher->job))
    sd_strings_add(&finding->seen, "the server's command %s",
                   sd_describe_exit(sd_job_wait_status(launcher->job)).text);
  SD_AUTO_STRINGS lines = {0};
  sd_launcher_last_words(launcher, LAST_WORDS, &lines);
  SD_EACH(line, &lines) sd_strings_add(&finding->seen, "the server wrote: %s", *line);
  finding->culprit_pid = sd_launcher_listener(launcher, probe->server.port);
  sd_proc_stat stat;
  if (finding->culprit_pid && sd_proc_read_stat(finding->culprit_pid, &stat))
    finding->culprit_name = sd_copy_text(stat.name);
}

static sd_finding *wrong_result(const sd_probe *probe, const char *fault, const sd_error *err) {
  sd_finding *finding = new_finding(probe, "wrong-result", SD_LEVEL_ERROR, SD_PROVEN,
                                    sd_format("%s after %s", err->message, fault));
  sd_strings_add(&finding->seen, "%s", probe->now.difference);
  sd_json_set_text(finding->details, "difference", probe->now.difference);
  return finding;
}

static sd_finding *no_recovery(sd_probe *probe, const char *fault, const sd_error *err) {
  double waited_s = sd_seconds_since(probe->now.fault_ns);
  sd_finding *finding = new_finding(probe, "no-recovery", SD_LEVEL_ERROR, SD_LIKELY,
                                    sd_format("no client could measure after %s", fault));
  sd_strings_add(&finding->seen, "not recovered %.1f s after the fault; the limit is %g s",
                 waited_s, probe->now.limit_s);
  sd_strings_add(&finding->seen, "%s", err->message);
  json_t *recovery = sd_json_set(finding->details, "recovery", json_object());
  sd_json_set(recovery, "waited_s", sd_json_number(waited_s));
  sd_json_set(recovery, "limit_s", sd_json_number(probe->now.limit_s));
  // First, since the hang diagnosis knows only the threads that are left.
  if (probe->now.server_is_stuck)
    sd_strings_add(&finding->inferred, "the loop that accepts clients has ended or is blocked; "
                                       "the server's other waits may be its usual ones");
  sd_probe_diagnose(probe, finding);
  return finding;
}

static sd_finding *protocol_error(const sd_probe *probe, const char *fault, const sd_error *err) {
  sd_finding *finding =
      new_finding(probe, "protocol-error", SD_LEVEL_ERROR, SD_PROVEN,
                  sd_format("a client got an answer that it cannot use after %s", fault));
  sd_strings_add(&finding->seen, "%s", err->message);
  return finding;
}

void sd_probe_blame(sd_probe *probe, bool of_fresh_client, const sd_error *err) {
  sd_check_state *now = &probe->now;
  if (now->finding) return;
  bool is_unserved = err->status == SD_TIMEOUT || (of_fresh_client && err->status != SD_PROTOCOL);
  if (now->difference) now->finding = wrong_result(probe, now->fault, err);
  else if (is_unserved) now->finding = no_recovery(probe, now->fault, err);
  else now->finding = protocol_error(probe, now->fault, err);
  add_server_state(probe, now->finding);
}

sd_status sd_probe_object(sd_probe *probe, const char *kind, sd_error *err, const char *format,
                          ...) {
  sd_finding *finding =
      new_finding(probe, kind, SD_LEVEL_ERROR, SD_LIKELY, FORMAT_ARGUMENTS(format));
  sd_strings_add(&finding->seen, "%.1f s had passed since %s",
                 sd_seconds_since(probe->now.fault_ns), probe->now.fault);
  if (strcmp(kind, "no-recovery") == 0) sd_probe_diagnose(probe, finding);
  add_server_state(probe, finding);
  probe->now.finding = finding;
  return sd_fail(err, SD_FAILED, "%s", finding->summary);
}

void sd_probe_publish(sd_probe *probe) {
  if (probe->now.finding) sd_report_add(probe->report, SD_MOVE(probe->now.finding));
}

void sd_probe_warn(sd_probe *probe, const char *kind, const char *format, ...) {
  sd_finding *finding =
      new_finding(probe, kind, SD_LEVEL_WARNING, SD_LIKELY, FORMAT_ARGUMENTS(format));
  sd_strings_add(&finding->seen, "%.1f s had passed since %s",
                 sd_seconds_since(probe->now.fault_ns), probe->now.fault);
  sd_report_add(probe->report, finding);
}
