#include "fuzz/job/attempt.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <sys/wait.h>

#include "base/spawn.h"
#include "process/scratch.h"

enum { LINE_SHOWN = 300, STACK_DEPTH = 2 };

// What each class lets a job do.
static const struct {
  bool is_fault; // it may end with any status, but must work when it is run again
  bool may_crash;
  int harshness;
} rules[SD_CLASS_COUNT] = {
    [SD_CLASS_SCHEDULE] = {false, false, 0}, [SD_CLASS_IO] = {false, false, 1},
    [SD_CLASS_FAIL] = {true, false, 2},      [SD_CLASS_CUT] = {true, true, 3},
    [SD_CLASS_KILL] = {true, true, 4},       [SD_CLASS_FREEZE] = {true, true, 5}};

sd_fault_class sd_plan_class(const sd_disturb_plan *plan) {
  sd_fault_class harshest = SD_CLASS_SCHEDULE;
  for (size_t i = 0; i < plan->step_count; i++) {
    sd_fault_class each = sd_step_actions[plan->steps[i].action].fault_class;
    if (rules[each].harshness > rules[harshest].harshness) harshest = each;
  }
  return harshest;
}

void sd_job_attempt_free(sd_job_attempt *attempt) {
  sd_finding_free(attempt->finding);
  free(attempt->failure);
  free(attempt->points.items);
  sd_buffer_free(&attempt->output);
  *attempt = (sd_job_attempt){0};
}

static sd_execution_limits limits_for(const sd_job_target *target, bool is_patient) {
  double patient_s = target->timeout_s > 0 ? target->timeout_s
                     : target->usual_s > 0 ? 10 * target->usual_s + 25 * target->stall_s
                                           : fmax(target->first_run_s, 25 * target->stall_s);
  double brief_s = fmin(3 * target->usual_s + 2 * target->stall_s, patient_s);
  double linger_s = is_patient ? 2 * brief_s : brief_s / 2;
  return (sd_execution_limits){is_patient ? patient_s : brief_s,
                               target->leaves_processes ? 0 : linger_s};
}

// Long enough to explain why an attempt without patience met one of its limits.
static bool took_long(const sd_job_target *target, const sd_execution *run) {
  return run->seconds > limits_for(target, false).timeout_s / 2;
}

static char *last_line(const sd_buffer *output) {
  const char *text = sd_buffer_text(output), *end = text + output->size;
  while (end > text && isspace((unsigned char)end[-1])) end--;
  const char *start = end;
  while (start > text && start[-1] != '\n') start--;
  return sd_format("%.*s", end - start < LINE_SHOWN ? (int)(end - start) : LINE_SHOWN, start);
}

// Words with a digit or a slash are left out: they are numbers and temporary paths.
static void fingerprint_message(sd_finding *finding, const char *line) {
  SD_AUTO_BUFFER lasting = {0};
  for (size_t size; *line; line += size + (line[size] != '\0')) {
    size = strcspn(line, " ");
    if (strcspn(line, "0123456789/") >= size) sd_buffer_printf(&lasting, "%.*s ", (int)size, line);
  }
  sd_fingerprint_add(finding, sd_buffer_text(&lasting));
}

static sd_finding *describe_ending(const char *kind, const char *subject, const char *ending,
                                   const sd_execution *run) {
  sd_finding *finding = sd_finding_new(kind, SD_LEVEL_ERROR, SD_PROVEN);
  SD_AUTO_FREE char *line = last_line(&run->output);
  finding->summary = sd_format("%s%s.", subject, ending);
  if (*line) sd_strings_add(&finding->seen, "its last line of output: %s", line);
  sd_fingerprint_add(finding, ending);
  fingerprint_message(finding, line);
  return finding;
}

// The hang detector's summary is a headline, such as "Stuck in ..." or "No progress in ...".
static void make_clause(char **summary) {
  static const char *const leads[][2] = {{"stuck", "the job was"}, {"no progress", "there was"}};
  if (isupper((unsigned char)**summary)) **summary = (char)tolower(**summary);
  for (size_t i = 0; i < SD_COUNT(leads); i++)
    if (strncmp(*summary, leads[i][0], strlen(leads[i][0])) == 0)
      sd_set_text(summary, "%s %s", leads[i][1], *summary);
}

static bool is_crash(int wait_status) {
  int number = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
         number == SIGABRT;
}

static sd_finding *find_crash(const sd_job_target *target, const sd_execution *run) {
  if (is_crash(run->wait_status))
    return describe_ending("crash", "the command ", sd_describe_exit(run->wait_status).text, run);
  SD_AUTO_STRINGS crashes = {0};
  if (!target->has_crashes) sd_disturbance_crashes(run->disturbance, &crashes);
  return crashes.count ? describe_ending("crash", "", crashes.items[0], run) : NULL;
}

static void take_leftovers(const sd_job_target *target, sd_execution *run, sd_level level,
                           sd_job_attempt *out) {
  if (out->finding || target->leaves_processes || !run->left_behind) return;
  out->finding = SD_MOVE(run->left_behind);
  out->finding->level = level;
  out->needs_patience = true;
}

static void judge(const sd_job_target *target, sd_execution *run, sd_job_attempt *out) {
  sd_fault_class fault_class = sd_plan_class(&out->plan);
  out->needs_patience = run->timed_out;
  out->finding = sd_execution_take_hang(run);
  out->is_hang = out->finding != NULL;
  if (out->is_hang) make_clause(&out->finding->summary);
  if (out->is_hang) return;
  if (sd_plan_is_empty(&out->plan)) {
    SD_AUTO_FREE char *line = last_line(&run->output);
    if (run->report->failure)
      out->failure = sd_format("undisturbed, %s%s%s", run->report->failure,
                               *line ? "\n  Its last line of output: " : "", line);
    return;
  }
  if (!rules[fault_class].is_fault && run->wait_status)
    out->finding = describe_ending("wrong-result", "the command ",
                                   sd_describe_exit(run->wait_status).text, run);
  else if (rules[fault_class].is_fault && !rules[fault_class].may_crash)
    out->finding = find_crash(target, run);
  if (fault_class != SD_CLASS_FREEZE) take_leftovers(target, run, SD_LEVEL_ERROR, out);
}

static sd_status follow_up(const sd_job_target *target, const char *temp_dir, bool is_patient,
                           sd_job_attempt *out, sd_error *err) {
  SD_AUTO_EXECUTION run = {0};
  const sd_disturb_plan nothing = {0};
  SD_TRY(sd_execute(target, &nothing, temp_dir, limits_for(target, is_patient), &run, err));
  out->took_long |= took_long(target, &run);
  const char *subject = "run again in the same folder, undisturbed, the command ";
  sd_finding *hang = sd_execution_take_hang(&run);
  if (hang) {
    sd_set_text(&hang->kind, "no-recovery");
    make_clause(&hang->summary);
    sd_set_text(&hang->summary, "%shung: %s", subject, hang->summary);
    sd_fingerprint_add(hang, hang->kind);
  }
  if (!hang && !run.wait_status) return SD_OK;
  out->finding =
      hang ? hang
           : describe_ending("no-recovery", subject, sd_describe_exit(run.wait_status).text, &run);
  out->needs_patience = run.timed_out;
  sd_buffer_printf(&out->output, "\n-- the run that followed --\n%s", sd_buffer_text(&run.output));
  return SD_OK;
}

// A hang or a failed follow-up shows its own cause, and many faults may lead to it. For the rest,
// the call that went wrong tells one cause from another.
static bool is_named_by_fault(const sd_finding *finding) {
  return strcmp(finding->kind, "crash") == 0 || strcmp(finding->kind, "wrong-result") == 0;
}

static void tell_story(const sd_execution *run, sd_job_attempt *out) {
  sd_finding *finding = out->finding;
  const sd_disturb_plan *plan = &out->plan;
  SD_AUTO_BUFFER story = {0};
  json_t *steps = sd_json_set(finding->details, "steps", json_array());
  if (plan->has_schedule)
    sd_buffer_printf(&story, "threads took turns in the order of seed %" PRIu64 "; then ",
                     plan->seed);
  for (size_t i = 0; i < plan->step_count; i++) {
    SD_AUTO_STACK stack = sd_disturbance_stack(run->disturbance, i);
    SD_AUTO_FREE char *clause = sd_disturbance_story(run->disturbance, i, &stack);
    sd_buffer_printf(&story, "%s; then ", clause);
    sd_json_append(steps, sd_json_string(clause));
    sd_finding_add_stack(finding, &stack, "where the fault was injected");
    if (is_named_by_fault(finding) && i + 1 == plan->step_count)
      sd_fingerprint_add_stack(finding, &stack, STACK_DEPTH);
  }
  const char *fault_class = sd_plan_is_empty(plan) ? "none" : sd_class_names[sd_plan_class(plan)];
  sd_set_text(&finding->summary, "%s%s",
              sd_plan_is_empty(plan) ? "undisturbed, " : sd_buffer_text(&story), finding->summary);
  if (islower((unsigned char)*finding->summary))
    *finding->summary = (char)toupper(*finding->summary);
  sd_fingerprint_add(finding, fault_class);
  finding->former_fingerprints.count = 0;
  sd_json_set_text(finding->details, "target", SD_JOB_TARGET_NAME);
  sd_json_set_text(finding->details, "class", fault_class);
  if (run->timed_out)
    sd_strings_add(&finding->seen,
                   "it was ended after %.0f s; --timeout gives a slow recovery longer",
                   run->seconds);
}

static void remove_folder(char (*path)[PATH_MAX]) {
  if (**path) sd_remove_tree(*path);
}
#define AUTO_FOLDER(name) SD_CLEANUP(remove_folder) char name[PATH_MAX] = ""

static sd_status run_plan(const sd_job_target *target, const sd_disturb_plan *plan, bool is_patient,
                          const char *temp_dir, sd_execution *run, sd_job_attempt *out,
                          sd_error *err) {
  sd_job_attempt_free(out);
  SD_TRY(sd_execute(target, plan, temp_dir, limits_for(target, is_patient), run, err));
  out->plan = *plan;
  out->plan.step_count = sd_disturbance_steps_taken(run->disturbance);
  out->is_whole = out->plan.step_count == plan->step_count;
  sd_buffer_append(&out->output, run->output.data, run->output.size);
  sd_disturbance_points(run->disturbance, &out->points);
  out->took_long = took_long(target, run);
  judge(target, run, out);
  bool is_fault = rules[sd_plan_class(&out->plan)].is_fault;
  if (is_fault && !out->finding && !target->fails_second_run)
    SD_TRY(follow_up(target, temp_dir, is_patient, out, err));
  // A job need only end after a freeze, but a timeout that misses a compiler is worth a word.
  if (sd_plan_class(&out->plan) == SD_CLASS_FREEZE)
    take_leftovers(target, run, SD_LEVEL_WARNING, out);
  if (out->finding) tell_story(run, out);
  return SD_OK;
}

sd_status sd_job_try(const sd_job_target *target, const sd_disturb_plan *plan, bool is_patient,
                     sd_job_attempt *out, sd_error *err) {
  AUTO_FOLDER(temp_dir);
  SD_AUTO_EXECUTION run = {0};
  SD_TRY(sd_scratch_dir("t", temp_dir, err));
  return run_plan(target, plan, is_patient, temp_dir, &run, out, err);
}

static sd_status learn_habits(sd_job_target *target, const sd_execution *run, sd_strings *notes,
                              sd_error *err) {
  if (!sd_disturbance_was_loaded(run->disturbance))
    return sd_fail(err, SD_ABSENT,
                   "%s cannot be disturbed, since it loads no preloaded library\n  It is static, "
                   "setuid or for another processor: give a build that is linked with glibc",
                   target->command[0]);
  SD_AUTO_STRINGS crashes = {0};
  sd_disturbance_crashes(run->disturbance, &crashes);
  target->usual_s = run->seconds;
  target->has_crashes = crashes.count > 0;
  target->leaves_processes = run->left_behind != NULL;
  if (crashes.count)
    sd_strings_add(notes, "only the command's own crashes count, since even undisturbed %s",
                   crashes.items[0]);
  if (run->left_behind)
    sd_strings_add(notes, "processes that stay on do not count, since even undisturbed %s",
                   run->left_behind->summary);
  SD_CLEANUP(sd_met_points_free) sd_met_points points = {0};
  if (!sd_disturbance_points(run->disturbance, &points))
    sd_strings_add(notes, "only the first %d processes and %d points of a run are disturbed",
                   SD_DISTURB_PROCESSES, SD_DISTURB_POINTS);
  return SD_OK;
}

sd_status sd_job_learn(sd_job_target *target, sd_job_attempt *out, sd_strings *notes,
                       sd_error *err) {
  AUTO_FOLDER(temp_dir);
  SD_AUTO_EXECUTION first = {0};
  SD_AUTO_EXECUTION second = {0};
  SD_AUTO_JOB_ATTEMPT again = {0};
  const sd_disturb_plan nothing = {0};
  SD_TRY(sd_scratch_dir("t", temp_dir, err));
  SD_TRY(run_plan(target, &nothing, true, temp_dir, &first, out, err));
  if (out->finding && strcmp(out->finding->kind, "timeout") == 0) {
    sd_finding_free(SD_MOVE(out->finding));
    return sd_fail(err, SD_TIMEOUT,
                   "undisturbed, the command was still running after %.0f s\n  Give a shorter job, "
                   "or a longer --timeout",
                   first.seconds);
  }
  if (out->finding || out->failure) return SD_OK;
  SD_TRY(learn_habits(target, &first, notes, err));
  SD_TRY(run_plan(target, &nothing, true, temp_dir, &second, &again, err));
  target->fails_second_run = again.finding || again.failure;
  // The first run was mostly the wait for them.
  if (target->leaves_processes && !target->fails_second_run) target->usual_s = second.seconds;
  if (target->fails_second_run)
    sd_strings_add(notes, "recovery is not checked, since even undisturbed the command does not "
                          "succeed a second time with the same TMPDIR");
  return SD_OK;
}
