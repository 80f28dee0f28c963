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

// Adds one measure of the series, at each point of the axis, to `values`.
void sd_series_add_to(const sd_series *series, sd_measure measure, const sd_axis *axis,
                      double *values);

typedef struct sd_resource_words {
  sd_growth_kind kind;
  const char *what;     // "heap", "OpenCL buffers"
  const char *items;    // the unit in which it is counted; NULL if only in bytes
  bool in_bytes;        // findings give bytes, not items
  const char *acquired; // the title of its stacks
  const char *advice;
} sd_resource_words;
const sd_resource_words *sd_words_for(sd_resource resource);

typedef struct sd_share {
  const sd_series *series;
  double gain; // over the second half
} sd_share;

// One series that grows, or several that grow only when added up.
typedef struct sd_growth {
  const sd_lifetime *holder;
  sd_axis axis;
  sd_resource resource;
  SD_LIST(sd_share) shares; // the largest first; never empty
  sd_measure measure;       // the one that showed it
  sd_trend trend;
  double *values;              // of that measure
  double byte_rate, item_rate; // for one unit of the axis
  bool in_bytes;               // which of the two the finding gives
  const char *excuse;          // static: why it is only a warning; or NULL
  const char *suppressed_by;   // a pattern, or NULL
  sd_stack stack;              // of the largest share
  size_t cause;                // the growth that leads its finding
  bool dragged;                // a side effect of that cause, not a part of its amount
} sd_growth;
typedef SD_LIST(sd_growth) sd_growths;
void sd_growths_free(sd_growths *growths);
void sd_growth_free(sd_growth *growth);
static inline double sd_growth_rate(const sd_growth *growth) {
  return growth->in_bytes ? growth->byte_rate : growth->item_rate;
}
static inline sd_growth_kind sd_growth_kind_of(const sd_growth *growth) {
  return sd_words_for(growth->resource)->kind;
}

// search.c: appends what grows in one lifetime.
void sd_search_growths(const sd_lifetime *lifetime, sd_axis axis, const sd_stack_source *stacks,
                       sd_growths *out);

// garbage.c: whether it looks like what Python's cycle collector has yet to free.
bool sd_may_be_garbage(const sd_growth *growth);

// causes.c: sorts the growths by importance, and sets `cause` and `dragged`. They need stacks.
void sd_group_causes(sd_growths *growths);

// describe.c
// The whole amount of a cause, for one trial or else for one second.
double sd_cause_rate(const sd_growths *growths, size_t cause);
// The caller owns the finding.
sd_finding *sd_describe_cause(const sd_history *history, const sd_stack_source *stacks,
                              const sd_growths *growths, size_t cause);

// plot.c: the "series" of a finding and of the report.
sd_plot sd_plot_growth(const sd_growth *growth);
sd_plots sd_plot_totals(const sd_history *history, const sd_axis *axis);
