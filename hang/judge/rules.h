// rules.h: the patterns that name a hang. Each adds its causes and says whether it found any.
// Those with a `victim` look only at what that stuck thread waits for.
#pragma once

#include "hang/judge/search.h"

// locks.c
bool sd_find_lock_causes(const sd_hang_judge *judge);

// held_open.c
bool sd_find_held_turn(const sd_hang_judge *judge);
bool sd_find_held_end(const sd_hang_judge *judge, const sd_hang_node *victim);
// Whether it reads the results of a pool of idle workers.
bool sd_waits_on_pool(const sd_hang_node *node);

// dead_ends.c
bool sd_find_stopped_peer(const sd_hang_judge *judge, const sd_hang_node *victim);
bool sd_find_lost_threads(const sd_hang_judge *judge);
bool sd_find_full_ring(const sd_hang_judge *judge, const sd_hang_node *victim);
bool sd_find_dead_end(const sd_hang_judge *judge, const sd_hang_node *victim);
bool sd_find_open_request(const sd_hang_judge *judge, const sd_hang_node *victim);
// Whether it is inside one of the pools or queues of Python's standard library.
bool sd_waits_on_queue(const sd_hang_node *node);

// suspects.c: when time is up and no rule fits. It always adds one.
void sd_name_suspect(const sd_hang_judge *judge);
