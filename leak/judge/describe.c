// Puts a cause into words.
#include <math.h>
#include <stdio.h>

#include "leak/judge/growth.h"

enum { CALLERS_SHOWN = 3, SHARES_PLACED_MAX = 1000 };
enum { STACKS_MAX = 8, WARNING_STACKS_MAX = 1, LINES_MAX = 8, PLOTS_MAX = 4, NAMING_DEPTH = 4 };

typedef struct phrase {
  char text[96];
} phrase;

static double rounded(double value) {
  return fabs(value) >= 100 ? round(value) : round(value * 1000) / 1000;
}

static phrase amount_text(double value, const char *unit) {
  phrase out;
  if (strcmp(unit, "bytes") == 0 && value >= 1 << 20)
    snprintf(out.text, sizeof out.text, "%.0f bytes (%.1f MiB)", value, value / (1 << 20));
  else if (rounded(value) == 1)
    snprintf(out.text, sizeof out.text, "1 %.*s",
             (int)strlen(unit) - (strstr(unit, "sses") ? 2 : 1), unit);
  else snprintf(out.text, sizeof out.text, "%.12g %s", rounded(value), unit);
  return out;
}

// To two figures, which is all that a forecast is good for.
static phrase rough_count(double count) {
  phrase out;
  double unit = count < 100 ? 1 : pow(10, floor(log10(count)) - 1);
  count = round(count / unit) * unit;
  if (count >= 1e9) snprintf(out.text, sizeof out.text, "%g billion", count / 1e9);
  else if (count >= 1e6) snprintf(out.text, sizeof out.text, "%g million", count / 1e6);
  else snprintf(out.text, sizeof out.text, "%.0f", count);
  return out;
}

static const char *period_of(const sd_axis *axis) {
  return sd_is_per_trial(axis) ? "trial" : "second";
}
static const char *unit_of(const sd_growth *growth) {
  return growth->in_bytes ? "bytes" : sd_words_for(growth->resource)->items;
}
static phrase rate_text(const sd_growth *growth, double rate) {
  return amount_text(sd_per_period(&growth->axis, rate), unit_of(growth));
}

// The lead's own stack, or else that of a side effect.
static const sd_stack *naming_stack(const sd_growths *growths, size_t cause) {
  SD_EACH(growth, growths) {
    if (growth->cause == cause && growth->stack.frames.count) return &growth->stack;
  }
  return NULL;
}

static int size_without_parameters(const char *function) {
  const char *after_operator = strstr(function, "operator()");
  size_t from = after_operator ? (size_t)(after_operator - function) + strlen("operator()") : 1;
  return (int)(from + strcspn(function + from, "(."));
}

// "xmalloc (util.c:9) < make_node < parse": the innermost function alone is often a mere wrapper.
static char *place_of(const sd_growth *growth, const sd_stack *stack) {
  sd_stack callers = *stack;
  if (growth->resource == SD_RESOURCE_THREAD && callers.frames.count > 1) {
    callers.frames.items++; // past the thread's own function
    callers.frames.count--;
  }
  const sd_frame *named = sd_stack_own_frame(&callers);
  if (named->python || !named->function || !*named->function) return sd_frame_describe(named);
  sd_frame brief = *named;
  SD_AUTO_FREE char *name =
      sd_format("%.*s", size_without_parameters(named->function), named->function);
  brief.function = name;
  char *place = sd_frame_describe(&brief);
  size_t shown = 1;
  bool in_python = sd_python_frame(stack);
  for (const sd_frame *frame = named + 1; frame < callers.frames.items + callers.frames.count;
       frame++) {
    if (!frame->function || !*frame->function || !sd_frame_is_own_code(frame) ||
        (in_python && !sd_frame_is_users(frame)) || strcmp(frame->function, named->function) == 0)
      continue;
    if (shown++ == CALLERS_SHOWN || strcmp(frame->function, "main") == 0 ||
        strcmp(frame->function, "_start") == 0)
      break;
    if (frame->python) {
      SD_AUTO_FREE char *line = sd_frame_describe(frame);
      sd_set_text(&place, "%s < %s", place, line);
      break;
    }
    sd_set_text(&place, "%s < %.*s", place, size_without_parameters(frame->function),
                frame->function);
    named = frame;
  }
  return place;
}

const char *sd_growth_what(const sd_growth *growth) {
  const char *type = sd_growth_series(growth)->type;
  return type && growth->resource != SD_RESOURCE_FILE ? type : sd_words_for(growth->resource)->what;
}

static char *summarise(const sd_growths *growths, size_t cause) {
  const sd_growth *lead = &growths->items[cause];
  SD_AUTO_HOLDERS all = sd_cause_holders(growths, cause);
  size_t holders = all.count;
  SD_AUTO_BUFFER text = {0};
  sd_buffer_printf(&text, "pid %d (%s)", lead->holder->pid, sd_lifetime_title(lead->holder));
  if (holders > 1)
    sd_buffer_printf(&text, " and %zu more process%s", holders - 1, holders > 2 ? "es" : "");
  sd_buffer_printf(&text, " keep%s %s more with each %s (%s)", holders > 1 ? "" : "s",
                   amount_text(sd_cause_rate(growths, cause, NULL), unit_of(lead)).text,
                   period_of(&lead->axis), sd_growth_what(lead));
  const sd_stack *stack = naming_stack(growths, cause);
  if (stack) {
    SD_AUTO_FREE char *place = place_of(lead, stack);
    sd_buffer_printf(&text, ", %s in %s", sd_words_for(lead->resource)->acquired, place);
  }
  return sd_format("%s.", sd_buffer_text(&text));
}

static void add_course(sd_finding *finding, const sd_growth *growth) {
  const sd_axis *axis = &growth->axis;
  const sd_resource_words *words = sd_words_for(growth->resource);
  size_t last = axis->count - 1, middle = sd_axis_middle(axis);
  SD_AUTO_FREE double *values = sd_growth_values(growth, growth->measure);
  if (values[last] < values[last - 1]) last--;
  const char *unit = sd_is_in_bytes(growth->measure) ? "bytes" : words->items;
  if (!unit) unit = "mappings";
  const char *moment = axis->in_trials ? "trial" : "second";
  SD_AUTO_BUFFER line = {0};
  sd_buffer_printf(&line, "pid %d, %s", growth->holder->pid, sd_growth_what(growth));
  if (growth->stack.frames.count) {
    SD_AUTO_FREE char *place = place_of(growth, &growth->stack);
    sd_buffer_printf(&line, " from %s", place);
  }
  if (growth->shares.count > 1)
    sd_buffer_printf(&line, " and %zu more stack%s", growth->shares.count - 1,
                     growth->shares.count > 2 ? "s" : "");
  sd_buffer_printf(&line, ": %.0f at %s %.6g, then %s at %s %.6g", values[middle], moment,
                   rounded(axis->x[middle]), amount_text(values[last], unit).text, moment,
                   rounded(axis->x[last]));
  const char *example = sd_growth_series(growth)->example;
  if (example) sd_buffer_printf(&line, ", such as %s", example);
  if (growth->is_side_effect) sd_buffer_printf(&line, "; part of the same leak");
  sd_strings_add(&finding->seen, "%s", sd_buffer_text(&line));
}

typedef struct package_line {
  char *place;
  double rate;
} package_line;

static int compare_lines(const void *a, const void *b) {
  double first = ((const package_line *)a)->rate, second = ((const package_line *)b)->rate;
  return (first < second) - (first > second);
}

// One line of the user's may run a whole tuner, so this says where inside it the growth lies.
static void add_package_lines(sd_finding *finding, const sd_history *history,
                              const sd_growth *growth) {
  SD_LIST(package_line) lines = {0};
  for (size_t i = 0; i < growth->shares.count && i < SHARES_PLACED_MAX; i++) {
    SD_AUTO_STACK stack = sd_history_frames(history, growth->shares.items[i].series->stack);
    const sd_frame *frame = sd_package_frame(&stack);
    if (!frame) continue;
    SD_AUTO_FREE char *place = sd_frame_describe(frame);
    size_t at = 0;
    while (at < lines.count && strcmp(lines.items[at].place, place) != 0) at++;
    if (at == lines.count) SD_PUSH(&lines)->place = SD_MOVE(place);
    lines.items[at].rate += growth->shares.items[i].rate;
  }
  if (!lines.count) return;
  qsort(lines.items, lines.count, sizeof *lines.items, compare_lines);
  SD_AUTO_BUFFER text = {0};
  for (size_t i = 0; i < lines.count; i++) {
    if (i < CALLERS_SHOWN)
      sd_buffer_printf(&text, "%s%s in %s", i ? ", " : "",
                       rate_text(growth, lines.items[i].rate).text, lines.items[i].place);
    free(lines.items[i].place);
  }
  sd_strings_add(&finding->seen, "inside the packages that this line calls, for each %s: %s%s",
                 period_of(&growth->axis), sd_buffer_text(&text),
                 lines.count > CALLERS_SHOWN ? ", and more" : "");
  free(lines.items);
}

static void add_stack(sd_finding *finding, const sd_history *history, uint32_t number, pid_t pid,
                      const char *title) {
  size_t most = finding->level == SD_LEVEL_ERROR ? STACKS_MAX : WARNING_STACKS_MAX;
  if (!number || finding->stacks.count == most) return;
  SD_AUTO_STACK stack = sd_history_frames(history, number);
  stack.pid = pid;
  sd_finding_add_stack(finding, &stack, title);
}

static void add_stacks(sd_finding *finding, const sd_history *history, const sd_growth *growth) {
  for (size_t i = 0; i < growth->shares.count && i < SD_SHARES_SHOWN; i++) {
    const sd_share *share = &growth->shares.items[i];
    // One line of Python makes many small objects beside the one that matters.
    if (i && sd_python_frame(&growth->stack) &&
        (growth->is_side_effect || 4 * share->rate < growth->shares.items[0].rate))
      break;
    SD_AUTO_FREE char *title =
        sd_format("%s each %s, %s here", rate_text(growth, share->rate).text,
                  period_of(&growth->axis), sd_words_for(growth->resource)->acquired);
    pid_t pid = share->series->actor ? share->series->actor : growth->holder->pid;
    add_stack(finding, history, share->series->stack, pid, title);
    add_stack(finding, history, share->series->via, pid, "their ancestor, now gone, started here");
  }
}

static bool is_same_place(const sd_growth *a, const sd_growth *b) {
  const sd_frame *first = sd_stack_own_frame(&a->stack), *second = sd_stack_own_frame(&b->stack);
  SD_AUTO_FREE char *one = sd_frame_describe(first);
  SD_AUTO_FREE char *other = sd_frame_describe(second);
  return a->resource == b->resource && strcmp(one, other) == 0;
}

// Side effects are many and alike, so one for each place is enough.
static bool repeats_a_stack(const sd_growths *growths, const sd_growth *growth) {
  for (const sd_growth *earlier = growths->items; earlier < growth; earlier++)
    if (earlier->cause == growth->cause &&
        (sd_growth_series(earlier)->stack == sd_growth_series(growth)->stack ||
         (growth->is_side_effect && is_same_place(earlier, growth))))
      return true;
  return false;
}

static void add_holders(sd_finding *finding, const sd_growths *growths, size_t cause) {
  const sd_growth *lead = &growths->items[cause];
  SD_AUTO_HOLDERS holders = sd_cause_holders(growths, cause);
  size_t count = holders.count;
  if (count < 2) return;
  SD_AUTO_BUFFER line = {0};
  for (size_t i = 0; i < count && i < LINES_MAX; i++)
    sd_buffer_printf(
        &line, "%s%s in pid %d (%s)", i ? ", " : "",
        amount_text(sd_cause_rate(growths, cause, holders.items[i]), unit_of(lead)).text,
        holders.items[i]->pid, sd_lifetime_title(holders.items[i]));
  sd_strings_add(&finding->seen, "for each %s: %s%s", period_of(&lead->axis), sd_buffer_text(&line),
                 count > LINES_MAX ? ", and more" : "");
}

static void add_evidence(sd_finding *finding, const sd_history *history, const sd_growths *growths,
                         size_t cause) {
  size_t parts = 0;
  SD_EACH(growth, growths) {
    if (growth->cause != cause) continue;
    bool repeats = growth->stack.frames.count && repeats_a_stack(growths, growth);
    if (!repeats && ++parts <= LINES_MAX) add_course(finding, growth);
    if (growth == &growths->items[cause]) add_package_lines(finding, history, growth);
    if (!growth->is_side_effect && finding->series.count < PLOTS_MAX)
      *SD_PUSH(&finding->series) = sd_plot_growth(growth);
    if (!repeats) add_stacks(finding, history, growth);
  }
  add_holders(finding, growths, cause);
  if (parts > LINES_MAX) sd_strings_add(&finding->seen, "and %zu smaller parts", parts - LINES_MAX);
}

static sd_limit limit_for(const sd_history *history, const sd_growth *lead, bool *is_own) {
  sd_limit own = lead->holder->address_limit;
  *is_own = false;
  switch (sd_growth_kind_of(lead)) {
  case SD_GROWTH_FD: *is_own = true; return lead->holder->fd_limit;
  case SD_GROWTH_THREAD:
  case SD_GROWTH_PROCESS: return history->task_limit;
  case SD_GROWTH_FILE: return lead->in_bytes ? history->disk_limit : history->file_limit;
  case SD_GROWTH_DEVICE: return lead->in_bytes ? lead->holder->device_limit : (sd_limit){0};
  default:
    *is_own = own.name && (!history->memory_limit.name || own.room < history->memory_limit.room);
    return *is_own ? own : history->memory_limit;
  }
}

static void add_growth(sd_finding *finding, const sd_history *history, const sd_growths *growths,
                       size_t cause) {
  const sd_growth *lead = &growths->items[cause];
  bool per_trial = sd_is_per_trial(&lead->axis), is_own;
  double rate = sd_cause_rate(growths, cause, NULL);
  sd_growth_figure *growth = &finding->growth;
  *(per_trial ? &growth->per_trial : &growth->per_second) = rate >= 0.01 ? rounded(rate) : rate;
  growth->unit = sd_copy_text(unit_of(lead));
  growth->of = sd_copy_text(sd_growth_what(lead));
  sd_limit limit = limit_for(history, lead, &is_own);
  double left = floor(limit.room / sd_cause_rate(growths, cause, is_own ? lead->holder : NULL));
  if (!limit.name || !isfinite(left)) return;
  json_t *json = sd_json_set(finding->details, "limit", json_object());
  sd_json_set_text(json, "name", limit.name);
  sd_json_set(json, per_trial ? "trials_left" : "seconds_left", sd_json_number(left));
  sd_strings_add(&finding->inferred, "At this rate it reaches %s in about %s more %ss.", limit.name,
                 rough_count(left).text, period_of(&lead->axis));
}

static void add_fingerprint(sd_finding *finding, const sd_growth *lead, const sd_stack *stack) {
  // A cause in Python is one line, whatever that calls and whoever calls it.
  if (stack && sd_python_frame(stack)) {
    sd_stack users = sd_from_users_line(stack);
    sd_fingerprint_add_stack(finding, &users, 1);
  } else if (stack) {
    sd_fingerprint_add_stack(finding, stack, NAMING_DEPTH);
  }
  if (!stack || !sd_stack_own_frame(stack)->function) {
    // The interpreter's name differs from host to host.
    const char *title = sd_lifetime_title(lead->holder), *script = strchr(title, ' ');
    sd_fingerprint_add(finding,
                       lead->holder->runs_python && script ? script + 1 : lead->holder->name);
  }
  finding->indistinct |= !stack;
  sd_fingerprint_add(finding, sd_growth_what(lead));
}

sd_finding *sd_describe_cause(const sd_history *history, const sd_growths *growths, size_t cause) {
  const sd_growth *lead = &growths->items[cause];
  bool is_sure = !lead->downgrade || lead->downgrade == SD_DOWNGRADE_SMALL;
  sd_finding *finding =
      sd_finding_new(sd_growth_kind_name(sd_growth_kind_of(lead)),
                     lead->downgrade ? SD_LEVEL_WARNING : SD_LEVEL_ERROR,
                     is_sure && lead->resource != SD_RESOURCE_RESIDENT ? SD_LIKELY : SD_SUSPECTED);
  add_fingerprint(finding, lead, naming_stack(growths, cause));
  sd_add_former_fingerprints(finding, growths, cause, naming_stack(growths, cause));
  finding->summary = summarise(growths, cause);
  finding->culprit_pid = lead->holder->pid;
  finding->culprit_name = sd_copy_text(sd_lifetime_title(lead->holder));
  finding->phase = sd_copy_text(sd_growth_phase(history, lead));
  sd_advise(finding, growths, cause);
  add_growth(finding, history, growths, cause);
  add_evidence(finding, history, growths, cause);
  return finding;
}
