#include "watch/watch.h"

#include <assert.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "process/ending.h"
#include "process/interrupt.h"
#include "process/name.h"
#include "process/signals.h"
#include "watch/devices.h"
#include "watch/inherited.h"
#include "watch/reader.h"
#include "watch/status.h"

static const double LAST_LOOK_S = 10;
// Whoever interrupts us may soon kill us, and the report must be out by then.
static const double LINGER_AFTER_INTERRUPT_S = 2;
// A job that fails this soon after an interrupt is taken to have been ended by it.
static const double INTERRUPT_EFFECT_S = 10;
enum { LEFTOVERS_NAMED = 4, DESCRIPTORS_NEEDED = 32 };

struct sd_watch {
  sd_watch_options options;
  sd_deadline timeout, end_of_duration;
  sd_wakeup wakeup;
  sd_runner runners[SD_MONITORS_MAX];
  size_t runner_count;
  sd_reader reader;
  sd_status_line status;
  sd_job *job;
  int cuda_fd, opencl_fd;
  int64_t interrupts_from_ns; // earlier ones were the job's business, and it went on
};

#define EACH_RUNNER(runner, watch)                                                                 \
  for (sd_runner *runner = (watch)->runners; runner < (watch)->runners + (watch)->runner_count;    \
       runner++)

void sd_watch_say(sd_watch *watch, const char *lines) {
  if (!watch->options.output_fd) sd_output_say(&watch->reader.output, lines);
}
char *sd_watch_phase(sd_watch *watch) { return sd_reader_phase(&watch->reader); }
uint64_t sd_watch_trials(const sd_watch *watch) { return watch->reader.trials; }

int sd_watch_output_pipe(const sd_watch *watch, size_t stream) {
  return watch->reader.output.streams[stream].from;
}

static sd_deadline time_limit(const sd_watch *watch) {
  return sd_deadline_min(watch->timeout, watch->end_of_duration);
}

static void drop_monitors(sd_watch *watch, const sd_error *reason) {
  EACH_RUNNER(runner, watch) sd_runner_fail(runner, reason);
}

static sd_status open_reader(sd_watch *watch, sd_spawn_options *command, sd_strings *environment,
                             sd_error *err) {
  if (sysconf(_SC_OPEN_MAX) < DESCRIPTORS_NEEDED)
    return sd_fail(err, SD_LIMIT, "the limit on descriptors is too low\n  Raise it: ulimit -n %d",
                   DESCRIPTORS_NEEDED);
  return sd_reader_open(&watch->reader, watch->options.mark, watch->options.reads_errors, command,
                        environment, err);
}

// Where there is no room for us, the job runs unwatched.
static sd_status prepare(sd_watch *watch, sd_spawn_options *command, sd_strings *environment,
                         sd_error *err) {
  sd_spawn_options alone = *command;
  sd_status status = open_reader(watch, command, environment, err);
  if (status == SD_INVALID) return status;
  if (status != SD_OK) {
    drop_monitors(watch, err);
    *command = alone;
    sd_strings_free(environment);
    sd_reader_close(&watch->reader);
  } else if (!sd_proc_is_usable()) {
    sd_error_set(err, SD_ABSENT,
                 "%s cannot be seen, since /proc is missing or is another pid namespace's\n"
                 "  Mount it: mount -t proc proc /proc",
                 watch->options.command[0]);
    drop_monitors(watch, err);
  }
  EACH_RUNNER(runner, watch) SD_TRY(sd_runner_prepare(runner, watch, environment, err));
  // The layer only adds detail, so the job runs without it too.
  sd_error ignored;
  if (status == SD_OK && (watch->options.cuda || watch->options.logs_opencl))
    sd_add_opencl_layer(environment, &watch->opencl_fd, &ignored);
  return watch->options.cuda ? sd_preload_cuda(environment, &watch->cuda_fd, err) : SD_OK;
}

static void set_apart(sd_spawn_options *command, int output_fd) {
  command->stdin_fd = SD_FD_NULL;
  command->stdout_fd = command->stderr_fd = output_fd;
  command->own_group = true;
}

static sd_status start(sd_watch *watch, const sd_monitor *monitors, sd_error *err) {
  const sd_watch_options *options = &watch->options;
  sd_status status = sd_wakeup_open(&watch->wakeup, err);
  for (size_t i = 0; i < watch->runner_count; i++)
    sd_runner_init(&watch->runners[i], monitors[i], watch->wakeup);
  watch->reader = sd_reader_of(watch->runners, watch->runner_count);
  sd_spawn_options command = {.argv = options->command, .directory = options->directory};
  if (options->output_fd) set_apart(&command, options->output_fd);
  SD_AUTO_STRINGS environment = {0};
  SD_TRY(status);
  SD_TRY(prepare(watch, &command, &environment, err));
  // The last resort, for when the keeper and the guard are both killed.
  if (options->arguments) prctl(PR_SET_CHILD_SUBREAPER, 1);
  command.env = sd_strings_argv(&environment);
  sd_job_settings settings = {
      .forwards_signals = true, .may_be_left = options->keep, .grace_s = SD_JOB_GRACE_S};
  SD_TRY(sd_job_start_with(&command, settings, &watch->job, err));

  bool hides_status = options->hides_status || options->output_fd;
  watch->status = hides_status ? (sd_status_line){.due = SD_NO_DEADLINE} : sd_status_line_begin();
  sd_output_started(&watch->reader.output);
  EACH_RUNNER(runner, watch) sd_runner_start(runner, watch->job);
  if (options->arguments) {
    sd_release_descriptors(options->arguments, sd_watch_output_pipe(watch, 1) >= 0);
    sd_release_limits();
  }
  sd_reader_begin(&watch->reader, watch->job);
  EACH_RUNNER(runner, watch) sd_runner_begin_ticks(runner);
  return SD_OK;
}

static bool has_verdict(sd_watch *watch) {
  EACH_RUNNER(runner, watch) {
    if (runner->ends_job) return true;
  }
  return false;
}

static void wait_for_news(sd_watch *watch, sd_deadline deadline) {
  sd_status_line_update(&watch->status, watch, watch->job, watch->runners, watch->runner_count);
  struct pollfd events[] = {{sd_job_fd(watch->job), POLLIN},
                            {watch->wakeup.fd, POLLIN},
                            {sd_interrupted() ? -1 : sd_interrupt_fd(), POLLIN}};
  poll(events, SD_COUNT(events), sd_deadline_poll_ms(sd_deadline_min(deadline, watch->status.due)));
  sd_wakeup_take(watch->wakeup);
  sd_job_exited(watch->job);
}

static sd_ending follow_command(sd_watch *watch) {
  for (;;) {
    if (sd_job_lost_keeper(watch->job)) return SD_ENDING_LOST;
    if (sd_job_has_exited(watch->job)) return SD_ENDING_EXIT;
    if (has_verdict(watch)) return SD_ENDING_VERDICT;
    if (sd_deadline_passed(watch->timeout)) return SD_ENDING_TIMEOUT;
    if (sd_deadline_passed(watch->end_of_duration)) return SD_ENDING_DURATION;
    wait_for_news(watch, time_limit(watch));
  }
}

// A process that outlives the command may still be writing its results.
static void follow_leftovers(sd_watch *watch) {
  sd_deadline end = sd_deadline_min(time_limit(watch), sd_deadline_in(watch->options.linger_s));
  EACH_RUNNER(runner, watch) sd_runner_tick_now(runner);
  while (sd_job_fd(watch->job) >= 0 && !has_verdict(watch) && !sd_deadline_passed(end)) {
    if (sd_interrupted_since(watch->interrupts_from_ns))
      end = sd_deadline_min(end, sd_deadline_in(LINGER_AFTER_INTERRUPT_S));
    wait_for_news(watch, sd_deadline_min(end, sd_deadline_in(1)));
  }
}

static void take_last_looks(sd_watch *watch, sd_ending ending) {
  sd_reader_freeze_phases(&watch->reader);
  double patience_s = watch->options.last_look_s;
  sd_deadline deadline = sd_deadline_in(patience_s > 0 ? patience_s : LAST_LOOK_S);
  EACH_RUNNER(runner, watch) sd_runner_stop(runner, ending, deadline);
  EACH_RUNNER(runner, watch) sd_runner_join(runner, deadline);
}

static void list_living(const sd_watch *watch, sd_pids *out) {
  SD_AUTO_PIDS members = {0};
  sd_job_members(watch->job, &members);
  SD_EACH(member, &members) {
    if (sd_is_alive(*member)) *SD_PUSH(out) = *member;
  }
}

// "pid 7 (gzip), pid 8 (sh) and 3 more". The caller frees it.
static char *name_processes(const sd_pids *pids) {
  SD_AUTO_BUFFER names = {0};
  for (size_t i = 0; i < pids->count && i < LEFTOVERS_NAMED; i++) {
    sd_proc_stat stat = {0};
    sd_proc_read_stat(pids->items[i], &stat);
    SD_AUTO_STRINGS command = {0};
    sd_proc_command(pids->items[i], &command);
    SD_AUTO_FREE char *name = sd_name_process(&command, stat.name);
    sd_buffer_printf(&names, "%spid %d (%s)", i ? ", " : "", pids->items[i], name);
  }
  if (pids->count > LEFTOVERS_NAMED)
    sd_buffer_printf(&names, " and %zu more", pids->count - LEFTOVERS_NAMED);
  return sd_copy_text(sd_buffer_text(&names));
}

static bool reap_adopted(void *unused) {
  pid_t reaped = 0;
  while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0) continue;
  return reaped == 0;
}

static void end_job(sd_watch *watch, sd_ending ending, sd_strings *notes) {
  SD_AUTO_PIDS left = {0};
  if (ending == SD_ENDING_EXIT) list_living(watch, &left);
  SD_AUTO_FREE char *names = name_processes(&left);
  if (left.count)
    sd_strings_add(notes,
                   "%zu process%s outlived the command and had to be ended: %s\n"
                   "  --linger gives such processes longer",
                   left.count, left.count == 1 ? "" : "es", names);
  if (ending == SD_ENDING_DURATION)
    sd_strings_add(notes, "the command was ended when --duration was over");
  if (!sd_job_end(watch->job))
    sd_strings_add(notes, "some processes outlasted SIGKILL: they are another user's, or asleep "
                          "in the kernel");
  if (!watch->options.arguments || !sd_job_lost_keeper(watch->job)) return;
  SD_AUTO_BLOCKED_SIGNALS before = sd_signals_block();
  sd_end_descendants((sd_reaper){reap_adopted}, 0);
}

static const sd_finding *first_error(const sd_report *report) {
  SD_EACH(finding, &report->findings) {
    if ((*finding)->level == SD_LEVEL_ERROR) return *finding;
  }
  return NULL;
}

static void leave_job(sd_watch *watch, sd_report *report) {
  SD_AUTO_PIDS left = {0};
  list_living(watch, &left);
  sd_job_leave_running(watch->job);
  if (left.count == 0) return;
  SD_AUTO_BUFFER pids = {0};
  SD_EACH(pid, &left) sd_buffer_printf(&pids, " %d", *pid);
  const sd_finding *error = first_error(report);
  sd_strings_add(
      &report->notes, "the job was left running\n  Debug it: gdb -p %d\n  End it: kill -KILL%s",
      error && error->culprit_pid ? error->culprit_pid : left.items[0], sd_buffer_text(&pids));
}

static void report_ending(const sd_watch *watch, sd_ending ending, sd_report *report) {
  if (ending == SD_ENDING_EXIT) sd_report_set_exit(report, sd_job_wait_status(watch->job));
  if (ending == SD_ENDING_LOST)
    sd_strings_add(&report->unseen,
                   "someone killed the process through which shakedown holds the "
                   "job, so the job was ended\n  Leave sd-keeper and sd-guard alone");
}

static void follow(sd_watch *watch, sd_ending *ending, sd_report *report) {
  *ending = follow_command(watch);
  bool succeeded = *ending == SD_ENDING_EXIT && sd_job_wait_status(watch->job) == 0;
  watch->interrupts_from_ns =
      sd_now_ns() - (succeeded ? 0 : (int64_t)INTERRUPT_EFFECT_S * SD_NS_PER_S);
  if (*ending == SD_ENDING_EXIT) follow_leftovers(watch);
  take_last_looks(watch, *ending);
  if (*ending != SD_ENDING_LOST && sd_job_exited(watch->job) && !sd_job_lost_keeper(watch->job))
    *ending = SD_ENDING_EXIT;
  // Monitors may hold the report until their threads have ended.
  SD_AUTO_STRINGS notes = {0};
  if (!watch->options.keep) end_job(watch, *ending, &notes);
  sd_reader_stop(&watch->reader, sd_deadline_in(LAST_LOOK_S));
  report_ending(watch, *ending, report);
  EACH_RUNNER(runner, watch) sd_runner_finish(runner, *ending, report);
  sd_strings_add_all(&report->notes, sd_strings_argv(&notes));
  if (watch->options.keep) leave_job(watch, report);
  if (*ending == SD_ENDING_TIMEOUT && !report->failure && !first_error(report))
    sd_set_text(&report->failure, "the command was still running after %g s",
                watch->options.timeout_s);
}

// A thread that is stuck keeps all that it may touch, until this process exits.
static sd_watch *volatile abandoned;

static void close_watch(sd_watch *watch, sd_ending ending, sd_report *report) {
  bool is_unused = sd_reader_stop(&watch->reader, sd_deadline_in(watch->job ? 0 : LAST_LOOK_S));
  EACH_RUNNER(runner, watch) is_unused &= !runner->is_stuck;
  is_unused &= sd_output_flush(&watch->reader.output, time_limit(watch), watch->interrupts_from_ns,
                               ending != SD_ENDING_EXIT, report);
  if (!is_unused) {
    abandoned = watch;
    return;
  }
  if (watch->options.keep && watch->job) sd_output_hand_over(&watch->reader.output);
  EACH_RUNNER(runner, watch) sd_runner_free(runner);
  sd_reader_close(&watch->reader);
  sd_job_free(watch->job);
  sd_close(&watch->wakeup.fd);
  sd_close(&watch->cuda_fd);
  sd_close(&watch->opencl_fd);
  free(watch);
}

sd_status sd_watch_job(const sd_watch_options *options, const sd_monitor *monitors,
                       size_t monitor_count, sd_report *report, sd_error *err) {
  assert(monitor_count <= SD_MONITORS_MAX);
  sd_watch *watch = sd_alloc(1, sizeof *watch);
  watch->options = *options;
  watch->cuda_fd = watch->opencl_fd = -1;
  watch->timeout = sd_deadline_in(options->timeout_s);
  watch->end_of_duration = sd_deadline_in(options->duration_s);
  watch->runner_count = monitor_count;
  sd_ending ending = SD_ENDING_EXIT;
  sd_status status = start(watch, monitors, err);
  if (status == SD_OK) follow(watch, &ending, report);
  close_watch(watch, ending, report);
  return status;
}
