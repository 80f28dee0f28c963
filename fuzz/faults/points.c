#include "fuzz/faults/points.h"

#include <execinfo.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "fuzz/support/protocol.h"

enum { ACTORS_MAX = 64, CALLS_MAX = 48, CALLS_PER_KIND_MAX = 4096, FRAMES_MAX = 12 };

typedef struct call_record {
  const char *name;
  unsigned count;
  unsigned char modes[CALLS_PER_KIND_MAX]; // of each call in turn
} call_record;

// Only its own thread writes to a record.
typedef struct actor_record {
  sd_actor actor;
  unsigned processes, threads;
  call_record calls[CALLS_MAX];
} actor_record;

// In memory that every process shares.
typedef struct ledger {
  atomic_bool fired;
  atomic_uint actor_count;
  actor_record actors[ACTORS_MAX];
} ledger;

static const struct {
  sd_fault_mode mode;
  const char *name;
} mode_names[] = {{SD_FAULT_ONCE, "once"},
                  {SD_FAULT_ONWARDS, "onwards"},
                  {SD_FAULT_EINTR, "eintr"},
                  {SD_FAULT_SHORT, "short"}};

static ledger *shared;
static _Thread_local actor_record *self;
static atomic_bool is_armed, is_failing_onwards;
static atomic_int fired_in;
static struct {
  char actor[sizeof(sd_actor)], call[32];
  unsigned long number;
  sd_fault_mode mode;
} chosen;

static sd_status choose(const char *point, sd_error *err) {
  char number[16], mode[16];
  if (sscanf(point, "%47[^:]:%31[^:]:%15[0-9]:%15s", chosen.actor, chosen.call, number, mode) ==
      4) {
    chosen.number = strtoul(number, NULL, 10);
    for (size_t i = 0; i < SD_COUNT(mode_names); i++)
      if (strcmp(mode, mode_names[i].name) == 0) chosen.mode = mode_names[i].mode;
  }
  return chosen.mode ? SD_OK : sd_fail(err, SD_INVALID, "'%.100s' is not ACTOR:CALL:N:MODE", point);
}

sd_status sd_faults_start(const char *point, sd_error *err) {
  if (point) SD_TRY(choose(point, err));
  void *memory =
      mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return sd_fail_errno(err, "cannot map the ledger of calls");
  shared = memory;
  backtrace(&memory, 1); // its first call loads a library
  sd_actor_adopt(&(sd_actor){"main"});
  return SD_OK;
}

void sd_faults_arm(bool armed) { is_armed = armed; }
sd_fault_mode sd_faults_chosen_mode(void) { return chosen.mode; }
bool sd_faults_fired(void) { return shared->fired; }
bool sd_faults_fired_here(void) { return fired_in == getpid(); }

sd_actor sd_actor_next(char kind) {
  sd_actor next = {""};
  if (self && is_armed)
    snprintf(next.name, sizeof next.name, "%s.%c%u", self->actor.name, kind,
             kind == 'p' ? ++self->processes : ++self->threads);
  return next;
}

// A fault that repeats may have workers started without end; the later ones go unnumbered.
void sd_actor_adopt(const sd_actor *actor) {
  unsigned index = *actor->name ? shared->actor_count++ : ACTORS_MAX;
  self = index < ACTORS_MAX ? &shared->actors[index] : NULL;
  if (self) self->actor = *actor;
}

// 0 if it is not counted.
static unsigned count_call(const char *call, unsigned modes) {
  for (call_record *record = self->calls; record < self->calls + CALLS_MAX; record++) {
    if (!record->name) record->name = call;
    if (strcmp(record->name, call) != 0) continue;
    if (record->count == CALLS_PER_KIND_MAX) return 0;
    record->modes[record->count] = (unsigned char)modes;
    return ++record->count;
  }
  return 0;
}

// Names are looked up outside, since a symbolizer here would be one more child with its own calls.
static __attribute__((noinline)) void tell_stack(void) {
  extern const char __executable_start[], etext[];
  void *frames[FRAMES_MAX];
  char line[256] = SD_FAULT_STACK_MARK;
  for (int i = 0, count = backtrace(frames, FRAMES_MAX); i < count; i++) {
    const char *address = frames[i];
    if (address < __executable_start || address >= etext) continue;
    snprintf(line + strlen(line), sizeof line - strlen(line), "%tx ", address - __executable_start);
  }
  dprintf(STDERR_FILENO, "%s\n", line);
}

sd_fault_mode sd_fault_at(const char *call, unsigned modes) {
  if (!is_armed) return SD_FAULT_NONE;
  unsigned number = self ? count_call(call, modes) : 0;
  if (!(modes & chosen.mode) || strcmp(call, chosen.call) != 0) return SD_FAULT_NONE;
  if (!is_failing_onwards) {
    if (!number || number != chosen.number || strcmp(self->actor.name, chosen.actor) != 0)
      return SD_FAULT_NONE;
    is_failing_onwards = chosen.mode == SD_FAULT_ONWARDS;
    tell_stack();
  }
  fired_in = getpid();
  shared->fired = true;
  return chosen.mode;
}

static void list_calls(const char *actor, const call_record *record, FILE *to) {
  for (unsigned call = 0; call < record->count; call++) {
    for (size_t i = 0; i < SD_COUNT(mode_names); i++) {
      if (record->modes[call] & mode_names[i].mode)
        fprintf(to, "%s:%s:%u:%s\n", actor, record->name, call + 1, mode_names[i].name);
    }
  }
}

void sd_faults_list(FILE *to) {
  for (unsigned i = 0; i < shared->actor_count && i < ACTORS_MAX; i++) {
    const actor_record *actor = &shared->actors[i];
    for (size_t call = 0; call < CALLS_MAX; call++)
      list_calls(actor->actor.name, &actor->calls[call], to);
  }
}
