// rules.h: naming a cause from the facts that bear on one wait.
#pragma once

#include "hang/judge/search.h"

// A rule looks among the waits `below` the stuck threads that the job needs. It adds its causes,
// and says whether it found any.
typedef bool sd_hang_rule(const sd_hang_judge *judge, const sd_search *below);

// locks.c
sd_hang_rule sd_find_lock_causes, sd_find_shared_lock_left;
// forks.c
sd_hang_rule sd_find_lost_threads;
// sessions.c
sd_hang_rule sd_find_held_turn, sd_find_open_request;
// kept_ends.c
sd_hang_rule sd_find_kept_end, sd_find_half_message;
// rings.c
sd_hang_rule sd_find_full_buffer, sd_find_ring_of_task, sd_find_read_ring,
    sd_find_disagreeing_peers;
// pollers.c
sd_hang_rule sd_find_stale_marker, sd_find_poller;
void sd_add_poller(const sd_hang_judge *judge, const sd_hang_node *poller);
// dead_ends.c
sd_hang_rule sd_find_stopped_peer, sd_find_spinner, sd_find_private_dead_end,
    sd_find_shared_dead_end, sd_find_other_dead_end;

// suspects.c: when time is up and no rule fits. It always adds one.
void sd_name_suspect(const sd_hang_judge *judge);

// devices.c: replaces the causes with a complete one, if a thread has long waited for a device.
bool sd_name_device_wait(const sd_hang_judge *judge, bool opencl_too);

// causes.c
// Appends a cause whose chain is empty. Its address holds until the next one.
sd_cause *sd_add_cause(const sd_hang_judge *judge, sd_hang_pattern pattern, sd_hang_link key,
                       const sd_hang_process *culprit);
// The same, with the key as its whole chain and its process as the culprit.
sd_cause *sd_add_lone_cause(const sd_hang_judge *judge, sd_hang_pattern pattern,
                            const sd_hang_node *node);
// The same, with the process at the far end of the key's edge as the culprit and the last link.
sd_cause *sd_add_holder_cause(const sd_hang_judge *judge, sd_hang_pattern pattern,
                              sd_hang_link key);
// Adds the lead-in, the bystanders and the time without progress.
void sd_surround_cause(const sd_hang_judge *judge, sd_cause *cause);
void sd_clear_causes(sd_diagnosis *diagnosis);

// supervision.c
void sd_find_supervisor(const sd_hang_judge *judge, sd_cause *cause);
// Whether every timer that could end the cause's waits belongs to an ancestor of all its threads.
bool sd_only_ancestors_tick(const sd_hang_judge *judge, const sd_cause *cause);

// deaths.c: the death that bears most on something. `death` is NULL if none does.
typedef struct sd_bearing {
  const sd_ended *death;
  bool held_it; // else it is only known that it may have
} sd_bearing;
// On what the thread waits for, or for a private futex on what its process's other threads do.
sd_bearing sd_death_behind(const sd_hang_judge *judge, const sd_hang_node *node);
// On the shared memory that holds its futex. The death may be older than the waiter.
sd_bearing sd_death_of_sharer(const sd_hang_judge *judge, const sd_hang_node *node);
// On the other end of a descriptor that it waits on.
sd_bearing sd_death_at_end(const sd_hang_judge *judge, const sd_hang_node *node,
                           const sd_descriptor *awaited);
// Whether a child of the edge's holder has ended that had its end too, or may have.
bool sd_child_ended_with(const sd_hang_judge *judge, const sd_hang_node *node,
                         const sd_hang_edge *edge);
// On a file that was made `age_s` ago.
sd_bearing sd_death_behind_file(const sd_hang_judge *judge, uint64_t object, double age_s);
static inline void sd_set_death(sd_cause *cause, sd_bearing bearing) {
  cause->death = bearing.death;
  cause->death_held_it = bearing.held_it;
}
