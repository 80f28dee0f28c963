// evidence.h: what tools attach to a finding or a report, for the formats to show and draw.
// Zero is "none" for each. They own their strings and lists, and their finding or report frees
// them.
#pragma once

#include "report/record.h"

// "growth". One of the two rates is set.
typedef struct sd_growth_figure {
  sd_json_record record;
  double per_trial, per_second;
  char *unit; // "bytes", "descriptors"
  char *of;   // "heap"
} sd_growth_figure;

// An entry of "series": one line of a chart, over trials or else over seconds.
typedef struct sd_plot {
  sd_json_record record;
  char *name;
  char *place; // where what it counts was made, as "tune.py:12"; it labels the line
  char *kind;  // of the finding that its growth is, or would be
  char *unit;
  sd_numbers trials, seconds, values;
  double warmup; // growth up to this trial or second is ignored
  int64_t pid;
} sd_plot;
typedef SD_LIST(sd_plot) sd_plots;

// "graph": who waits for whom.
typedef struct sd_picture_node {
  sd_json_record record;
  int64_t id, pid, tid;
  char *name;  // of the process
  char *where; // the user's line, if there is one
  char *wait;
  bool culprit;
} sd_picture_node;

typedef struct sd_picture_edge {
  sd_json_record record;
  int64_t from, to; // the ids of the node that waits, and of the one that is awaited
  char *label;
  bool ring;
} sd_picture_edge;

typedef struct sd_picture {
  sd_json_record record;
  SD_LIST(sd_picture_node) nodes;
  SD_LIST(sd_picture_edge) edges;
} sd_picture;

// "cause": why a job is stuck, which is a claim apart from the finding's certainty that it is.
typedef struct sd_cause_claim {
  sd_json_record record;
  char *summary; // one sentence; NULL if no cause was found
  bool seen;     // else it is only a possibility
} sd_cause_claim;

// "stall": how often the job was stuck and then rescued.
typedef struct sd_stall_count {
  sd_json_record record;
  char *cause; // a kind
  int64_t count;
  double lost_s;
} sd_stall_count;

// "gate": the check that found it, and where that is written.
typedef struct sd_gate_origin {
  sd_json_record record;
  char *check, *file;
  int64_t line;
} sd_gate_origin;

// "accepted": a baseline holds it.
typedef struct sd_accepted {
  sd_json_record record;
  char *reason;
} sd_accepted;

// An entry of "coverage": edges over time, for one target, engine and shard.
typedef struct sd_coverage_curve {
  sd_json_record record;
  char *target, *engine;
  int64_t shard;
  sd_numbers seconds, edges;
} sd_coverage_curve;
typedef SD_LIST(sd_coverage_curve) sd_coverage_curves;

// An entry of a probe's "checks".
typedef struct sd_probe_outcome {
  sd_json_record record;
  char *name;
  char *verdict; // "clean", "findings", "inconclusive" or "skipped"
  char *detail;
  double seconds;
} sd_probe_outcome;
typedef SD_LIST(sd_probe_outcome) sd_probe_outcomes;

extern const sd_json_type sd_growth_figure_type, sd_plots_type, sd_picture_type,
    sd_cause_claim_type, sd_stall_count_type, sd_gate_origin_type, sd_accepted_type,
    sd_coverage_curve_type, sd_coverage_curves_type, sd_probe_outcomes_type;
