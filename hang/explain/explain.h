// explain.h: from a cause to a finding. Pure functions of the diagnosis.
#pragma once

#include "hang/judge/diagnosis.h"
#include "process/proc.h"
#include "report/report.h"

// Appends the processes and threads whose stacks the finding shows, each once.
void sd_cause_members(const sd_diagnosis *diagnosis, const sd_cause *cause, sd_pids *pids,
                      sd_pids *tids);

// The caller owns the finding.
sd_finding *sd_explain_cause(const sd_diagnosis *diagnosis, const sd_cause *cause, sd_level level);
// Adds a finding for each cause that is not in the report already.
void sd_explain_causes(const sd_diagnosis *diagnosis, sd_level level, sd_report *report);

// Adds each distinct thread's wait and stack to someone else's finding.
void sd_describe_threads(const sd_diagnosis *diagnosis, sd_finding *finding);

// Whether a thread before this one in the chain has the same frames.
bool sd_repeats_earlier_stack(const sd_chain *chain, size_t index);

// former.c: so that baselines of format 1 still apply. Call it once the fingerprint is complete.
void sd_add_former_hang_fingerprints(sd_finding *finding, const sd_cause *cause);
// stories.c: the summary, evidence, cause and advice of each pattern.
void sd_tell_story(const sd_graph *graph, const sd_cause *cause, sd_finding *finding);
// devices.c: the same for waits on a device.
// Lists the unfinished kernels, if the cause's process waits for them.
void sd_tell_launches(const sd_cause *cause, sd_finding *finding);
void sd_tell_device_wait(const sd_graph *graph, const sd_cause *cause, sd_finding *finding);
void sd_tell_callback_ring(const sd_cause *cause, sd_finding *finding);
// peers.c: where each process is, as far as stacks were read.
void sd_add_peer_table(const sd_graph *graph, sd_finding *finding);
