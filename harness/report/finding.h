// finding.h: the one type that every tool ends in, and every report format shows.
// A finding owns all that it points to. Strings may be NULL and may hold any bytes.
#pragma once

#include "process/stack.h"
#include "report/evidence.h"

typedef enum sd_level { SD_LEVEL_ERROR, SD_LEVEL_WARNING } sd_level;
typedef enum sd_certainty { SD_PROVEN, SD_LIKELY, SD_SUSPECTED } sd_certainty;

const char *sd_level_name(sd_level level);
const char *sd_certainty_name(sd_certainty certainty);

typedef struct sd_finding {
  char *kind;
  sd_level level;
  sd_certainty certainty;
  uint64_t fingerprint;
  uint64_t fallback_terms; // this and the next are sd_fingerprint_add_stack's own
  bool has_named_place;
  char *summary;       // one sentence
  sd_strings chain;    // who waits for whom on what, a step in each entry
  sd_strings seen;     // observed facts
  sd_strings inferred; // what we conclude from them
  char *advice;        // what to try
  char *repeat;        // a shell command that shows it again
  pid_t culprit_pid;   // the process to look at first, or 0
  char *culprit_name;
  char *phase; // of the job, as it named it
  SD_LIST(sd_stack) stacks;
  sd_cause_claim cause;
  sd_growth_figure growth;
  sd_plots series;
  sd_picture graph;
  sd_stall_count stall;
  char *input; // a file for `shakedown fuzz repro`
  char *check; // the probe's check that found it
  sd_gate_origin gate;
  sd_accepted accepted;
  // What version 1 of the fingerprint gives, where that differs, so that old baselines still apply.
  SD_LIST(uint64_t) former_fingerprints;
  bool indistinct; // the fingerprint names no place in the code, so other causes would share it
  json_t *details; // an object of the tool's own fields, which no format but JSON shows
} sd_finding;
typedef SD_LIST(sd_finding *) sd_findings;
extern const sd_json_type sd_findings_type;

// The fingerprint starts from the kind.
sd_finding *sd_finding_new(const char *kind, sd_level level, sd_certainty certainty);
void sd_finding_free(sd_finding *finding);
SD_DEFINE_AUTO(sd_finding, sd_finding_free)

// Appends a copy of `stack`, under `title` unless that is NULL.
void sd_finding_add_stack(sd_finding *finding, const sd_stack *stack, const char *title);

// These mix what identifies the cause into the fingerprint; their order does not matter. Pass
// nothing that changes between runs or hosts: no pid, address, port, folder or line number.
void sd_fingerprint_add(sd_finding *finding, const char *text);
// The stack's place in the code: see sd_stack_place. Sets `indistinct` while no stack had one.
void sd_fingerprint_add_stack(sd_finding *finding, const sd_stack *stack, size_t depth);

// Version 1 of the fingerprint is the sum of these terms, the kind's among them. They never change.
uint64_t sd_former_text_term(const char *text);
// Counts Python's frames only if `with_python`: version 1 had them for hangs, if py-spy was there.
uint64_t sd_former_stack_term(const sd_stack *stack, size_t depth, bool with_python);
// Whether version 1 had a function's name for the stack, which leaks went by.
bool sd_former_stack_is_named(const sd_stack *stack);
// Call it once the fingerprint is complete. Adds nothing that the finding has already.
void sd_finding_add_former_fingerprint(sd_finding *finding, uint64_t sum);

json_t *sd_finding_to_json(const sd_finding *finding);
// Keeps fields that it does not know in `details`.
SD_MUST_USE sd_status sd_finding_from_json(const json_t *json, sd_finding **out, sd_error *err);
