#include "fuzz/job/execution.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>

#include "base/file.h"
#include "hang/hang.h"
#include "process/interrupt.h"
#include "process/name.h"
#include "watch/watch.h"

enum { OUTPUT_KEPT = 4096, OUTPUT_ON_DISK_MAX = 16 << 20, LEFTOVERS_NAMED = 8 };
static const double tick_s = 0.1;

typedef struct overseer {
  const sd_job_target *target;
  const sd_disturb_plan *plan;
  const sd_strings *environment;
  const sd_job *job;
  int output_fd;
  sd_execution *out;
} overseer;

static sd_status prepare(void *context, sd_watch *watch, sd_strings *environment, sd_error *err) {
  sd_strings_add_all(environment, sd_strings_argv(((overseer *)context)->environment));
  return SD_OK;
}

static void start(void *context, const sd_job *job) { ((overseer *)context)->job = job; }

static sd_tick tick(void *context) {
  const overseer *self = context;
  if (self->target->on_tick) self->target->on_tick(self->target->context);
  // A fault can send a job into a loop that prints.
  struct stat output;
  if (fstat(self->output_fd, &output) == 0 && output.st_size > OUTPUT_ON_DISK_MAX)
    fallocate(self->output_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
              output.st_size - OUTPUT_KEPT);
  return (sd_tick){sd_deadline_in(tick_s), .ends_job = sd_interrupted()};
}

// By its pid and not its state: the kernel continues a stopped process that is orphaned.
static bool was_frozen(const overseer *self, pid_t pid) {
  const sd_disturbance *disturbance = self->out->disturbance;
  for (size_t i = 0; disturbance && i < sd_disturbance_steps_taken(disturbance); i++)
    if (sd_step_actions[self->plan->steps[i].action].fault_class == SD_CLASS_FREEZE &&
        sd_disturbance_victim(disturbance, i) == pid)
      return true;
  return false;
}

static sd_finding *describe_leftovers(const overseer *self) {
  SD_AUTO_PIDS members = {0};
  SD_AUTO_STRINGS names = {0};
  SD_AUTO_BUFFER listed = {0};
  SD_AUTO(sd_finding) *finding = sd_finding_new("left-behind", SD_LEVEL_ERROR, SD_LIKELY);
  size_t count = 0;
  sd_job_members(self->job, &members);
  SD_EACH(pid, &members) {
    sd_proc_stat stat;
    SD_AUTO_STRINGS command = {0};
    if (!sd_is_alive(*pid) || !sd_proc_read_stat(*pid, &stat)) continue;
    if (was_frozen(self, *pid)) continue;
    sd_proc_command(*pid, &command);
    SD_AUTO_FREE char *name = sd_name_process(&command, stat.name);
    if (count < LEFTOVERS_NAMED)
      sd_buffer_printf(&listed, "%spid %d (%s)", count ? ", " : "", *pid, name);
    if (count++) continue;
    finding->culprit_pid = *pid;
    finding->culprit_name = sd_copy_text(name);
    sd_fingerprint_add(finding, name);
  }
  if (!count) return NULL;
  finding->summary =
      sd_format("the command ended, and %zu of its processes stayed on: %s%s.", count,
                sd_buffer_text(&listed), count > LEFTOVERS_NAMED ? ", ..." : "");
  return SD_MOVE(finding);
}

static void last_look(void *context, sd_ending ending, sd_deadline deadline) {
  overseer *self = context;
  if (ending == SD_ENDING_EXIT) self->out->left_behind = describe_leftovers(self);
}

static void finish(void *context, sd_ending ending, sd_report *report) {
  overseer *self = context;
  self->out->timed_out = ending == SD_ENDING_TIMEOUT;
  self->out->wait_status = sd_job_wait_status(self->job);
}

void sd_execution_free(sd_execution *execution) {
  sd_report_free(execution->report);
  sd_disturbance_free(execution->disturbance);
  sd_finding_free(execution->left_behind);
  sd_buffer_free(&execution->output);
  *execution = (sd_execution){0};
}

static void read_end(int fd, sd_buffer *out) {
  off_t end = lseek(fd, 0, SEEK_END), from = end > OUTPUT_KEPT ? end - OUTPUT_KEPT : 0;
  ssize_t got = pread(fd, sd_must(sd_buffer_reserve(out, OUTPUT_KEPT)), OUTPUT_KEPT, from);
  sd_buffer_commit(out, got > 0 ? (size_t)got : 0);
}

static sd_finding **find_error(sd_report *report) {
  SD_EACH(finding, &report->findings) {
    if ((*finding)->level == SD_LEVEL_ERROR) return finding;
  }
  return NULL;
}

sd_finding *sd_execution_take_hang(sd_execution *execution) {
  sd_findings *findings = &execution->report->findings;
  sd_finding **error = find_error(execution->report);
  if (!error) return NULL;
  sd_finding *hang = *error;
  *error = findings->items[--findings->count];
  return hang;
}

sd_status sd_execute(const sd_job_target *target, const sd_disturb_plan *plan, const char *temp_dir,
                     sd_execution_limits limits, sd_execution *out, sd_error *err) {
  static const sd_monitor_ops ops = {"processes that stay on", .prepare = prepare,
                                     .start = start,           .tick = tick,
                                     .last_look = last_look,   .finish = finish};
  SD_AUTO_FREE char *output_path = sd_format("%s.output", temp_dir);
  SD_AUTO_FD output_fd = open(output_path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (output_fd < 0) return sd_fail_errno(err, "cannot write %s", output_path);
  unlink(output_path);
  SD_AUTO_STRINGS environment = {0};
  sd_strings_add(&environment, "TMPDIR=%s", temp_dir);
  sd_disturbance_options disturb = {.records = !plan->has_schedule, .output_fd = output_fd};
  SD_TRY(sd_disturbance_open(plan, disturb, &environment, &out->disturbance, err));

  overseer self = {target, plan, &environment, .output_fd = output_fd, .out = out};
  sd_hang_options hang = {.stall_s = target->stall_s,
                          .grace_s = limits.timeout_s,
                          .timeout_s = limits.timeout_s,
                          .disturbance = out->disturbance};
  sd_monitor monitors[] = {sd_hang_monitor(&hang), {&ops, &self}};
  sd_watch_options watch = {target->command,
                            .timeout_s = limits.timeout_s,
                            .duration_s = INFINITY,
                            .linger_s = limits.linger_s,
                            .directory = target->directory,
                            .output_fd = output_fd};
  out->report = sd_report_new("fuzz");
  int64_t start_ns = sd_now_ns();
  SD_TRY(sd_watch_job(&watch, monitors, SD_COUNT(monitors), out->report, err));
  out->seconds = sd_seconds_since(start_ns);
  read_end(output_fd, &out->output);
  if (sd_interrupted()) return sd_fail(err, SD_INTERRUPTED, "it was interrupted");
  if (out->report->unseen.count && !find_error(out->report))
    return sd_fail(err, SD_FAILED, "%s", out->report->unseen.items[0]);
  return SD_OK;
}
