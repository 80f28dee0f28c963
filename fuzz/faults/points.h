// points.h: numbering the fallible calls of a program, and failing one of them.
//
// A point is ACTOR:CALL:N:MODE: the Nth CALL of one actor. The first thread is the actor "main",
// the second process that it forks is "main.p2", and that one's first new thread is "main.p2.t1".
// So a point means the same call in every run, however the actors are scheduled.
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

typedef enum sd_fault_mode {
  SD_FAULT_NONE = 0,
  SD_FAULT_ONCE = 1,
  SD_FAULT_ONWARDS = 2, // from then on, in that process and those that it forks
  SD_FAULT_EINTR = 4,
  SD_FAULT_SHORT = 8, // only a few of the bytes
  SD_FAULT_FAILS = SD_FAULT_ONCE | SD_FAULT_ONWARDS,
} sd_fault_mode;

// Call it first, on the only thread. With a NULL point the calls are only counted.
SD_MUST_USE sd_status sd_faults_start(const char *point, sd_error *err);
// Whether the calls of this process, and of those that it forks, are counted and may fail.
void sd_faults_arm(bool armed);
sd_fault_mode sd_faults_chosen_mode(void);
bool sd_faults_fired(void); // in any process
bool sd_faults_fired_here(void);
// Writes a line "ACTOR:CALL:N:MODE" for each point that was passed.
void sd_faults_list(FILE *to);

// Counts a call that can go wrong in any of `modes`, and says how it is to go wrong, if at all.
// `call` is a literal.
sd_fault_mode sd_fault_at(const char *call, unsigned modes);

typedef struct sd_actor {
  char name[48];
} sd_actor;
// The name for the next process ('p') or thread ('t') that the caller makes, which that one adopts.
sd_actor sd_actor_next(char kind);
void sd_actor_adopt(const sd_actor *actor);
