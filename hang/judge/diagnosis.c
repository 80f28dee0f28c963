// Where causes are looked for, under which assumptions, and which evidence outranks which.
#include "hang/judge/diagnosis.h"

#include <math.h>

#include "hang/judge/rules.h"

// What a rule's evidence is worth when something that is set aside might still end the wait.
enum {
  BY_ELIMINATION = 1, // only that nobody is left to end it
  BY_FACT = 2,        // a fact about the awaited object
  BY_HOLDER = 4,      // someone is in the way, who may well sleep for ever
  NEVER_IDLE = 8,     // no thread with nothing to do waits like this
  FULL_BUFFER = 16,
  ANY_RULE = BY_ELIMINATION | BY_FACT | BY_HOLDER | NEVER_IDLE,
};

// The more that a wait's own facts say, the earlier its rule comes.
static const struct {
  sd_hang_rule *find;
  unsigned worth;
} rules[] = {
    {sd_find_lock_causes, BY_FACT},
    {sd_find_stopped_peer, NEVER_IDLE | BY_HOLDER},
    {sd_find_half_message, NEVER_IDLE},
    {sd_find_shared_lock_left, BY_FACT},
    {sd_find_stale_marker, BY_HOLDER},
    {sd_find_lost_threads, BY_FACT},
    {sd_find_held_turn, BY_FACT},
    {sd_find_kept_end, BY_HOLDER},
    {sd_find_full_buffer, NEVER_IDLE | FULL_BUFFER},
    {sd_find_spinner, BY_ELIMINATION},
    {sd_find_poller, BY_HOLDER},
    {sd_find_disagreeing_peers, BY_FACT},
    {sd_find_ring_of_task, BY_FACT},
    {sd_find_private_dead_end, BY_ELIMINATION},
    {sd_find_shared_dead_end, BY_ELIMINATION},
    {sd_find_read_ring, BY_FACT},
    {sd_find_other_dead_end, BY_ELIMINATION},
    {sd_find_open_request, BY_ELIMINATION},
};

enum {
  TIMEOUTS = SD_WAKE_UNASKED | SD_WAKE_TIMEOUT | SD_WAKE_PING,
  TIMERS = TIMEOUTS | SD_WAKE_HEARTBEAT | SD_WAKE_STRANGER,
  EVERYTHING =
      TIMERS | SD_WAKE_SLEEP | SD_WAKE_WORK | SD_WAKE_OUTSIDE | SD_WAKE_UNSEEN | SD_WAKE_DEVICE,
};

typedef struct attempt {
  unsigned set_aside;
  unsigned worth; // of the rules to try; 0 ends a list
  bool is_certain;
} attempt;

// A full buffer is certain even while a supervisor ticks, as long as nobody else does.
static const attempt *const attempts[] = {
    [SD_ASSUME_NO_OUTSIDER] =
        (const attempt[]){{SD_WAKE_UNASKED, ANY_RULE, true},
                          {SD_WAKE_UNASKED | SD_WAKE_TIMERS, FULL_BUFFER, true},
                          {0}},
    [SD_ASSUME_NO_TIMEOUT] = (const attempt[]){{TIMEOUTS, ANY_RULE}, {0}},
    [SD_ASSUME_NO_TIMER] =
        (const attempt[]){{TIMERS, ANY_RULE}, {TIMERS | SD_WAKE_SLEEP, BY_HOLDER}, {0}},
    [SD_ASSUME_TIME_IS_UP] =
        (const attempt[]){{TIMERS, ANY_RULE},
                          {TIMERS | SD_WAKE_SLEEP, BY_FACT | BY_HOLDER | NEVER_IDLE},
                          {EVERYTHING, NEVER_IDLE},
                          {0}},
};

// Whose waits to start from. A stuck process that the job does not wait for matters least.
typedef enum circle { THE_COMMAND, THE_AWAITED, THE_REST } circle;

static bool is_in_circle(const sd_hang_judge *judge, const sd_hang_node *home, circle wanted) {
  const sd_hang_process *process = home->process;
  if (process->pid == judge->snapshot->root) return wanted == THE_COMMAND;
  if (process->outside || sd_is_stopped(home->leader->thread)) return false;
  if (home->is_awaited) return wanted == THE_AWAITED;
  if (sd_may_be_idle(home->leader) || (process->adopted && !judge->time_is_up)) return false;
  // Workers that wait for a parent which only sleeps or polls are idle.
  bool is_on_call = home->leader->wakes & (SD_WAKE_HEARTBEAT | SD_WAKE_SLEEP) &&
                    !sd_waits_on_private_futex(home->leader) && !sd_blocked_write(home->leader) &&
                    !home->leader->thread->retry.kind;
  return wanted == THE_REST && !is_on_call;
}

static sd_search search_below(const sd_hang_judge *judge, circle wanted) {
  sd_chain starts = {0};
  SD_EACH_PROCESS(home, judge->graph) {
    if (sd_is_stuck(judge, home->leader) && is_in_circle(judge, home, wanted))
      SD_PUSH(&starts)->node = home->leader;
  }
  // No idle thread is blocked writing, so it counts even while its main thread goes on.
  SD_ALL_THREADS(node, judge->graph) {
    if (wanted == THE_REST && judge->time_is_up && node != node->leader &&
        sd_is_stuck(judge, node) && sd_blocked_write(node))
      SD_PUSH(&starts)->node = node;
  }
  sd_search search = sd_search_below(judge, &starts, SD_SEARCH_WIDE);
  free(starts.items);
  return search;
}

// The job has been getting on without them.
static bool is_beside_the_point(const sd_cause *cause) {
  const double lately_s = 0.5;
  return cause->is_dispensable && cause->quiet_s < lately_s;
}

// Says whether the causes stand.
static bool complete_causes(const sd_hang_judge *judge, const attempt *how) {
  SD_EACH(cause, &judge->diagnosis->causes) {
    cause->certainty = cause->chain.items[0].node->wakes ? SD_LIKELY : SD_PROVEN;
    if (!how->is_certain) cause->certainty = SD_SUSPECTED;
    sd_surround_cause(judge, cause);
    sd_find_supervisor(judge, cause);
  }
  const sd_cause *first = judge->diagnosis->causes.items;
  if (how->is_certain && how->set_aside & SD_WAKE_TIMERS && !sd_only_ancestors_tick(judge, first))
    return false;
  return first->kind == SD_TIMED_OUT || !is_beside_the_point(first);
}

static void renew_budget(sd_diagnosis *diagnosis) {
  const int64_t searches = 32, least = 100000;
  diagnosis->search_budget =
      least + searches * (int64_t)(diagnosis->graph.node_count + diagnosis->graph.edge_count);
}

static bool try_rules(sd_hang_judge judge, circle wanted, const attempt *how) {
  judge.set_aside = how->set_aside;
  // A thread is blocked for a moment all the time while others work.
  if (how->set_aside & SD_WAKE_WORK) judge.still_min_s = fmin(judge.snapshot->watched_s / 3, 10);
  renew_budget(judge.diagnosis);
  SD_AUTO_SEARCH below = search_below(&judge, wanted);
  if (below.visits.count == 0 && wanted != THE_COMMAND) return false;
  for (size_t i = 0; i < SD_COUNT(rules); i++) {
    renew_budget(judge.diagnosis);
    if (!(rules[i].worth & how->worth) || !rules[i].find(&judge, &below)) continue;
    renew_budget(judge.diagnosis);
    if (complete_causes(&judge, how)) return true;
    sd_clear_causes(judge.diagnosis);
    return false;
  }
  return false;
}

static bool find_causes(const sd_hang_judge *judge, sd_assumption assumption) {
  static const circle circles[] = {THE_COMMAND, THE_AWAITED, THE_REST};
  for (size_t i = 0; i < SD_COUNT(circles); i++)
    for (const attempt *how = attempts[assumption]; how->worth; how++)
      if (try_rules(*judge, circles[i], how)) return true;
  return false;
}

void sd_diagnose(sd_diagnosis *diagnosis, sd_assumption assumption) {
  const sd_graph *graph = &diagnosis->graph;
  sd_hang_judge judge = {diagnosis, graph, graph->snapshot, .set_aside = TIMERS};
  sd_clear_causes(diagnosis);
  if (graph->thread_count == 0) return;
  if (assumption != SD_ASSUME_TIME_IS_UP) {
    if (find_causes(&judge, assumption) || assumption != SD_ASSUME_NO_TIMER) return;
    renew_budget(diagnosis);
    sd_name_device_wait(&judge, true);
    return;
  }
  if (find_causes(&judge, SD_ASSUME_NO_OUTSIDER)) return;
  judge.time_is_up = true;
  if (find_causes(&judge, assumption)) return;
  renew_budget(diagnosis);
  if (sd_name_device_wait(&judge, false)) return;
  sd_name_suspect(&judge);
  complete_causes(&judge, attempts[assumption]);
  // An OpenCL device may be the CPU, where the kernel's own loop says more.
  if (diagnosis->causes.items[0].kind == SD_TIMED_OUT) sd_name_device_wait(&judge, true);
}

sd_diagnosis sd_diagnosis_begin(const sd_snapshot *snapshot, double stall_s) {
  return (sd_diagnosis){.graph = sd_graph_build(snapshot, stall_s)};
}

void sd_diagnosis_free(sd_diagnosis *diagnosis) {
  sd_clear_causes(diagnosis);
  free(diagnosis->causes.items);
  sd_graph_free(&diagnosis->graph);
  *diagnosis = (sd_diagnosis){0};
}
