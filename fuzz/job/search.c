#include "fuzz/job/search.h"

enum { SCHEDULE_EVERY = 4, PAIRS_FROM_ROUND = 2, SEEDS = 1 << 30 };

void sd_job_search_free(sd_job_search *search) {
  free(search->candidates.items);
  free(search->failure);
  *search = (sd_job_search){0};
}

static bool is_same(const sd_plan_step *a, const sd_plan_step *b) {
  return a->point.stack == b->point.stack && a->action == b->action &&
         strcmp(a->point.process, b->point.process) == 0;
}

static sd_job_candidate *find(const sd_job_search *search, const sd_plan_step *step) {
  SD_EACH(candidate, &search->candidates) {
    if (is_same(&candidate->step, step)) return candidate;
  }
  return NULL;
}

// After a fault the same code often runs in a process with another number.
static bool knows_stack(const sd_job_search *search, const sd_plan_step *step) {
  SD_EACH(candidate, &search->candidates) {
    if (candidate->step.point.stack == step->point.stack && candidate->step.action == step->action)
      return true;
  }
  return false;
}

void sd_job_search_add(sd_job_search *search, const sd_met_points *points, unsigned classes,
                       const sd_plan_step *first) {
  SD_EACH(met, points) {
    for (sd_step_action action = 0; action < SD_ACTION_COUNT; action++) {
      sd_plan_step step = {action, met->point, met->counts[action]};
      if (!step.occurrence || !(classes >> sd_step_actions[action].fault_class & 1) ||
          search->candidates.count == SD_CANDIDATES_MAX ||
          (first ? knows_stack(search, &step) : find(search, &step) != NULL))
        continue;
      *SD_PUSH(&search->candidates) =
          (sd_job_candidate){step, first != NULL, first ? *first : (sd_plan_step){0}};
    }
  }
}

static sd_try_result more_telling(sd_try_result a, sd_try_result b) {
  static const int weights[SD_TRY_RESULT_COUNT] = {
      [SD_TRY_UNREACHED] = 1, [SD_TRY_UNDECIDED] = 2, [SD_TRY_SURVIVED] = 3, [SD_TRY_FOUND] = 4};
  return weights[a] > weights[b] ? a : b;
}

void sd_job_search_merge(sd_job_search *search, const sd_job_search *other, bool adds) {
  for (sd_fault_class each = 0; each < SD_CLASS_COUNT; each++)
    search->attempts[each] += other->attempts[each];
  SD_EACH(theirs, &other->candidates) {
    sd_job_candidate *ours = find(search, &theirs->step);
    if (ours) {
      ours->tries += theirs->tries;
      ours->result = more_telling(ours->result, theirs->result);
    } else if (search->candidates.count < SD_CANDIDATES_MAX &&
               (adds || (theirs->has_first && find(search, &theirs->first)))) {
      *SD_PUSH(&search->candidates) = *theirs;
    }
  }
}

int64_t sd_job_search_attempts(const sd_job_search *search) {
  int64_t sum = 0;
  for (sd_fault_class each = 0; each < SD_CLASS_COUNT; each++) sum += search->attempts[each];
  return sum;
}

size_t sd_job_search_tried(const sd_job_search *search) {
  size_t count = 0;
  SD_EACH(candidate, &search->candidates) count += candidate->tries > 0;
  return count;
}

// The lowest goes first, field by field.
typedef struct rank {
  int64_t round, class_attempts, lateness;
  uint64_t chance;
} rank;

static bool is_lower(rank a, rank b) {
  if (a.round != b.round) return a.round < b.round;
  if (a.class_attempts != b.class_attempts) return a.class_attempts < b.class_attempts;
  return a.lateness != b.lateness ? a.lateness < b.lateness : a.chance < b.chance;
}

// Within a round, what programs are least ready for comes first: a message cut in two, then a fault
// while they write, hold a lock or start a worker. "Before" is much like the last call's "after".
static int64_t lateness_of(const sd_plan_step *step) {
  enum { QUIET_CALL = 3 };
  static const int of_action[SD_ACTION_COUNT] = {
      [SD_KILL_INSIDE] = -4, [SD_FREEZE_INSIDE] = -4, [SD_KILL_BEFORE] = 1, [SD_FREEZE_BEFORE] = 1};
  static const char *const weighty[] = {"write", "sem_wait", "mutex_lock",
                                        "flock", "lockf",    "rename",
                                        "fork",  "spawn",    "pthread_create"};
  int64_t lateness = of_action[step->action] + QUIET_CALL;
  for (size_t i = 0; i < SD_COUNT(weighty); i++)
    if (strcmp(step->point.call, weighty[i]) == 0) lateness -= QUIET_CALL;
  // Deep in the tree are the compiler's own helpers.
  for (const char *at = step->point.process; *at; at++) lateness += *at == '.';
  return lateness;
}

static rank rank_of(const sd_job_search *search, const sd_job_candidate *candidate,
                    sd_search_order order) {
  const sd_plan_step *step = &candidate->step;
  uint64_t name = sd_mix(sd_mix_text(step->point.stack, step->point.process), step->action);
  bool is_other_shards = name % (uint64_t)order.shard_count != (uint64_t)order.shard - 1;
  bool is_used_up = candidate->tries >= step->occurrence && candidate->result != SD_TRY_UNDECIDED;
  return (rank){(is_used_up ? 3 : 1) * candidate->tries + candidate->has_first + is_other_shards,
                search->attempts[sd_step_actions[step->action].fault_class], lateness_of(step),
                sd_mix(name, order.seed)};
}

// The first call, then the last, then any. A full disk lasts, and libraries retry a write at once.
static sd_plan_step with_occurrence(const sd_job_candidate *candidate, uint64_t draw) {
  sd_plan_step step = candidate->step;
  bool lasts = step.action == SD_SHORTEN ||
               (step.action == SD_FAIL && strcmp(step.point.call, "write") == 0);
  if (candidate->tries == 0 || candidate->result == SD_TRY_UNDECIDED)
    step.occurrence = lasts ? SD_EVERY_OCCURRENCE : 1;
  else if (candidate->tries > 1) step.occurrence = 1 + (uint32_t)(draw % step.occurrence);
  return step;
}

static bool is_open(const sd_job_candidate *candidate, sd_search_order order) {
  return candidate->result != SD_TRY_FOUND &&
         order.classes >> sd_step_actions[candidate->step.action].fault_class & 1;
}

static bool choose_pair(const sd_job_search *search, sd_search_order order, uint64_t draw,
                        sd_disturb_plan *out) {
  for (out->step_count = 0; out->step_count < 2; out->step_count++) {
    draw = sd_mix(draw, 0);
    const sd_job_candidate *each = &search->candidates.items[draw % search->candidates.count];
    if (!is_open(each, order) || each->has_first) return false;
    out->steps[out->step_count] = with_occurrence(each, sd_mix(draw, 1));
  }
  out->steps[1].occurrence = 1;
  return true;
}

bool sd_job_search_next(const sd_job_search *search, sd_search_order order, sd_search_choice *out) {
  int64_t attempts = sd_job_search_attempts(search);
  uint64_t draw = sd_mix(sd_mix(order.seed, (uint64_t)order.shard), (uint64_t)attempts);
  const sd_job_candidate *best = NULL;
  rank best_rank = {0};
  SD_EACH(candidate, &search->candidates) {
    rank each = rank_of(search, candidate, order);
    if (!is_open(candidate, order) || (best && !is_lower(each, best_rank))) continue;
    best = candidate;
    best_rank = each;
  }
  *out = (sd_search_choice){.candidate = SIZE_MAX};
  bool is_late = best_rank.round >= PAIRS_FROM_ROUND;
  if (order.classes >> SD_CLASS_SCHEDULE & 1 &&
      (!best || attempts % (is_late ? 2 : SCHEDULE_EVERY) == 1)) {
    out->plan = (sd_disturb_plan){.has_schedule = true, .seed = draw % SEEDS};
    return true;
  }
  if (!best) return false;
  if (is_late && draw % 2 && choose_pair(search, order, draw, &out->plan)) return true;
  *out = (sd_search_choice){.candidate = (size_t)(best - search->candidates.items),
                            .insists = best->result == SD_TRY_UNDECIDED};
  if (best->has_first) out->plan.steps[out->plan.step_count++] = best->first;
  out->plan.steps[out->plan.step_count++] = with_occurrence(best, sd_mix(draw, 1));
  return true;
}

void sd_job_search_note(sd_job_search *search, const sd_search_choice *choice,
                        sd_try_result result) {
  const sd_disturb_plan *plan = &choice->plan;
  search->attempts[plan->step_count
                       ? sd_step_actions[plan->steps[plan->step_count - 1].action].fault_class
                       : SD_CLASS_SCHEDULE]++;
  if (choice->candidate == SIZE_MAX) return;
  sd_job_candidate *candidate = &search->candidates.items[choice->candidate];
  candidate->tries++;
  candidate->result = more_telling(candidate->result, result);
}
