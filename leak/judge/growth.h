// growth.h: the steps of the verdict: from series to growths, to causes, to findings.
#pragma once

#include "leak/judge/judge.h"
#include "leak/judge/trend.h"

// The samples that are judged, or a process's part of them. It borrows its arrays.
typedef struct sd_axis {
  const double *x;
  const size_t *samples;
  size_t count;
  bool in_trials;           // or else in seconds
  double seconds_per_trial; // 0 if there were no marks
} sd_axis;

static inline double sd_axis_end(const sd_axis *axis) { return axis->x[axis->count - 1]; }
// The last point of the first half.
size_t sd_axis_middle(const sd_axis *axis);
static inline bool sd_is_per_trial(const sd_axis *axis) {
  return axis->in_trials || axis->seconds_per_trial > 0;
}
// From a rate for one unit of the axis to one for a trial, or without marks for a second.
static inline double sd_per_period(const sd_axis *axis, double rate) {
  return axis->seconds_per_trial > 0 ? rate * axis->seconds_per_trial : rate;
}

// Adds one measure of the series, at each point of the axis, to `values`.
void sd_series_add_to(const sd_series *series, sd_measure measure, const sd_axis *axis,
                      double *values);
static inline bool sd_is_in_bytes(sd_measure measure) {
  return measure == SD_BYTES || measure == SD_OLD_BYTES;
}

typedef struct sd_resource_words {
  sd_growth_kind kind;
  const char *what;     // "heap", "OpenCL buffers"
  const char *items;    // the unit in which it is counted; NULL if only in bytes
  bool in_bytes;        // findings give bytes, not items
  const char *acquired; // the title of its stacks
  // The lower leads a finding: handles before the memory that they hold, stacks before bare counts.
  int rank;
} sd_resource_words;
const sd_resource_words *sd_words_for(sd_resource resource);
static inline bool sd_is_heap(sd_resource resource) {
  return resource == SD_RESOURCE_HEAP || resource == SD_RESOURCE_PYTHON_OBJECTS;
}

// Why growth is only a warning.
typedef enum sd_downgrade {
  SD_DOWNGRADE_NONE,
  SD_DOWNGRADE_UNEVEN,
  SD_DOWNGRADE_REPLACED,
  SD_DOWNGRADE_GARBAGE,
  SD_DOWNGRADE_RESIDENT,
  SD_DOWNGRADE_LOG,
  SD_DOWNGRADE_RESULTS,
  SD_DOWNGRADE_FREE_LISTS,
  SD_DOWNGRADE_SMALL,
  SD_DOWNGRADE_NO_MARKS,
  SD_DOWNGRADES,
} sd_downgrade;

typedef struct sd_share {
  const sd_series *series;
  double rate; // its part of the growth's
} sd_share;

// One series that grows, or several that grow only when added up or come from one line of Python.
typedef struct sd_growth {
  const sd_lifetime *holder;
  sd_axis axis;
  sd_resource resource;
  SD_LIST(sd_share) shares; // the largest first; never empty
  sd_measure measure;       // the one that showed it
  sd_trend trend;
  double byte_rate, item_rate; // for one unit of the axis
  double object_rate;          // the part of `byte_rate` that is in Python's small objects
  bool in_bytes;               // which of the two rates the finding gives
  sd_downgrade downgrade;
  const char *suppressed_by; // a pattern, or NULL
  sd_stack stack;            // of the largest share
  size_t cause;              // the growth that leads its finding
  bool is_side_effect;       // of that cause, and not a part of its amount
} sd_growth;
typedef SD_LIST(sd_growth) sd_growths;
void sd_growths_free(sd_growths *growths);
void sd_growth_free(sd_growth *growth);
void sd_growth_sort_shares(sd_growth *growth);
// The sum of its shares at each point of its axis. The caller frees it.
double *sd_growth_values(const sd_growth *growth, sd_measure measure);
static inline double sd_growth_rate(const sd_growth *growth) {
  return growth->in_bytes ? growth->byte_rate : growth->item_rate;
}
static inline const sd_series *sd_growth_series(const sd_growth *growth) {
  return growth->shares.items[0].series;
}
static inline sd_growth_kind sd_growth_kind_of(const sd_growth *growth) {
  return sd_words_for(growth->resource)->kind;
}
static inline bool sd_growth_is_memory(const sd_growth *growth) {
  return sd_growth_kind_of(growth) == SD_GROWTH_HEAP ||
         sd_growth_kind_of(growth) == SD_GROWTH_MAPPING;
}

// The amount of a cause for one trial, or else for one second: in one process, or with NULL in all.
double sd_cause_rate(const sd_growths *growths, size_t cause, const sd_lifetime *holder);
typedef SD_LIST(const sd_lifetime *) sd_holders;
static inline void sd_holders_free(sd_holders *holders) { free(holders->items); }
#define SD_AUTO_HOLDERS SD_CLEANUP(sd_holders_free) sd_holders
sd_holders sd_cause_holders(const sd_growths *growths, size_t cause);

// lifetimes.c: appends what grows in each process that can be judged, and names those that cannot.
void sd_search_lifetimes(const sd_history *history, const sd_axis *whole, sd_growths *out,
                         sd_strings *unseen);

// search.c: appends what grows in one process, over one stretch of the run.
void sd_search_growths(const sd_history *history, const sd_lifetime *lifetime, sd_axis axis,
                       sd_growths *out);

// phases.c
// Appends what grows through a whole phase of this process, unless it is among those from `first`.
void sd_search_phases(const sd_history *history, const sd_lifetime *lifetime, sd_axis life,
                      size_t first, sd_growths *growths);
// The phase in which nearly all of it is gained, or NULL.
const char *sd_growth_phase(const sd_history *history, const sd_growth *growth);

// garbage.c: whether it looks like what Python's cycle collector has yet to free.
bool sd_may_be_garbage(const sd_growth *growth);

// lines.c
// The innermost Python frame, or NULL.
const sd_frame *sd_python_frame(const sd_stack *stack);
// The innermost line of a package that the user's innermost line led to, or NULL.
const sd_frame *sd_package_frame(const sd_stack *stack);
// A stack with Python frames, from the user's innermost line outwards if it has one. It borrows.
sd_stack sd_from_users_line(const sd_stack *stack);
// Equal for stacks that end in the same line of the user's, or else of a package; 0 without Python.
uint64_t sd_python_line(const sd_stack *stack);
// Makes one growth of all the heap that a process takes on one such line, and one of its files.
void sd_merge_python_lines(sd_growths *growths);

// causes.c: sorts the growths by importance, and sets `cause` and `is_side_effect`.
void sd_group_causes(sd_growths *growths);

// levels.c: applies the user's rules.
// The shares whose stacks decide whether it is suppressed.
size_t sd_shares_matched(const sd_growth *growth, const sd_leak_rules *rules);
const char *sd_find_suppression(const sd_history *history, const sd_growth *growth,
                                const sd_leak_rules *rules);
// Why a cause that is sustained is still only a warning, if it is.
sd_downgrade sd_downgrade_of_cause(const sd_growths *growths, size_t cause,
                                   const sd_leak_rules *rules);
bool sd_cause_is_allowed(const sd_growths *growths, size_t cause, const sd_leak_rules *rules);

// describe.c
enum { SD_SHARES_SHOWN = 3 };
// The caller owns the finding.
sd_finding *sd_describe_cause(const sd_history *history, const sd_growths *growths, size_t cause);
// "heap", "sockets".
const char *sd_growth_what(const sd_growth *growth);

// former.c: so that baselines of format 1 still apply. `stack` names the cause, and may be NULL.
void sd_add_former_fingerprints(sd_finding *finding, const sd_growths *growths, size_t cause,
                                const sd_stack *stack);

// advice.c: adds what is inferred from the evidence, and the advice.
void sd_advise(sd_finding *finding, const sd_growths *growths, size_t cause);

// plot.c: the "series" of a finding and of the report.
sd_plot sd_plot_growth(const sd_growth *growth);
sd_plots sd_plot_totals(const sd_history *history, const sd_axis *axis);
