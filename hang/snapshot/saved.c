// One table describes each record, and serves both directions. Zero fields are left out.
#include "hang/snapshot/saved.h"

#include <inttypes.h>
#include <limits.h>
#include <stddef.h>

typedef enum field_type {
  FLAG,
  INTEGER,
  WORD, // as a hexadecimal string, since JSON's integers are signed
  SECONDS,
  CHARS,
  TEXT,
  TEXTS,
  CHOICE,
  STACK,
  RECORD,
  LIST
} field_type;

typedef struct field {
  const char *name; // NULL ends a table
  field_type type;
  size_t offset;
  size_t size; // of the member, or of a list's item
  const char *const *choices;
  const struct field *fields;
} field;

// The layout of every SD_LIST, reached only through memcpy.
typedef SD_LIST(char) any_list;

#define MEMBER(record, member) (((record *)0)->member)
#define FIELD(record, member, type, ...)                                                           \
  { #member, type, offsetof(record, member), sizeof MEMBER(record, member), __VA_ARGS__ }
#define LIST_FIELD(record, member, table)                                                          \
  { #member, LIST, offsetof(record, member), sizeof *MEMBER(record, member).items, NULL, table }

static const char *const activities[] = {"running",   "blocked", "spinning", "stopped", "traced",
                                         "in-driver", "hidden",  "frozen",   NULL};
static const char *const retry_kinds[] = {"unknown", "lock",  "create", "present",
                                          "absent",  "child", NULL};
static const char *const wait_kinds[] = {
    "unknown",    "sleep",     "signal",  "child",  "descriptors", "file-lock", "fifo-open",
    "ipc-object", "mutex",     "rwlock",  "stdio",  "rlock",       "gil",       "join",
    "condition",  "semaphore", "barrier", "openmp", "python-lock", "futex",     NULL};
static const char *const device_roles[] = {"none",        "driver-idle",   "callback",
                                           "awaits-cuda", "awaits-opencl", NULL};
static const char *const lock_styles[] = {"flock", "posix", "ofd", NULL};
static const char *const descriptor_kinds[] = {"other",   "file",    "pipe",     "fifo",  "socket",
                                               "eventfd", "timerfd", "signalfd", "pidfd", NULL};

static const field awaited_fields[] = {
    FIELD(sd_awaited, fd, INTEGER), FIELD(sd_awaited, writes, FLAG), {0}};
static const field lock_fields[] = {FIELD(sd_file_lock, style, CHOICE, lock_styles),
                                    FIELD(sd_file_lock, fd, INTEGER),
                                    FIELD(sd_file_lock, exclusive, FLAG),
                                    FIELD(sd_file_lock, first, WORD),
                                    FIELD(sd_file_lock, last, WORD),
                                    FIELD(sd_file_lock, taker, INTEGER),
                                    FIELD(sd_file_lock, taker_gone, FLAG),
                                    {0}};
static const field wait_fields[] = {FIELD(sd_wait, kind, CHOICE, wait_kinds),
                                    FIELD(sd_wait, timed, FLAG),
                                    FIELD(sd_wait, call, CHARS),
                                    FIELD(sd_wait, target, INTEGER),
                                    FIELD(sd_wait, target_gone, FLAG),
                                    FIELD(sd_wait, joined, INTEGER),
                                    FIELD(sd_wait, address, WORD),
                                    FIELD(sd_wait, memory, WORD),
                                    FIELD(sd_wait, on_stack, FLAG),
                                    FIELD(sd_wait, size, WORD),
                                    LIST_FIELD(sd_wait, fds, awaited_fields),
                                    FIELD(sd_wait, lock, RECORD, NULL, lock_fields),
                                    {0}};
static const field retry_fields[] = {FIELD(sd_retry, kind, CHOICE, retry_kinds),
                                     FIELD(sd_retry, path, TEXT),
                                     FIELD(sd_retry, object, WORD),
                                     FIELD(sd_retry, file_age_s, SECONDS),
                                     FIELD(sd_retry, lock, RECORD, NULL, lock_fields),
                                     FIELD(sd_retry, child, INTEGER),
                                     {0}};
static const field thread_fields[] = {FIELD(sd_thread, tid, INTEGER),
                                      FIELD(sd_thread, activity, CHOICE, activities),
                                      FIELD(sd_thread, wait, RECORD, NULL, wait_fields),
                                      FIELD(sd_thread, retry, RECORD, NULL, retry_fields),
                                      FIELD(sd_thread, still_s, SECONDS),
                                      FIELD(sd_thread, same_s, SECONDS),
                                      FIELD(sd_thread, wakeups, INTEGER),
                                      FIELD(sd_thread, burning_s, SECONDS),
                                      FIELD(sd_thread, silent_s, SECONDS),
                                      FIELD(sd_thread, yields, FLAG),
                                      FIELD(sd_thread, device_role, CHOICE, device_roles),
                                      FIELD(sd_thread, polls_device, FLAG),
                                      FIELD(sd_thread, device_s, SECONDS),
                                      FIELD(sd_thread, stack, STACK),
                                      {0}};
static const field descriptor_fields[] = {
    FIELD(sd_descriptor, fd, INTEGER),     FIELD(sd_descriptor, kind, CHOICE, descriptor_kinds),
    FIELD(sd_descriptor, object, WORD),    FIELD(sd_descriptor, readable, FLAG),
    FIELD(sd_descriptor, writable, FLAG),  FIELD(sd_descriptor, armed, FLAG),
    FIELD(sd_descriptor, target, INTEGER), FIELD(sd_descriptor, outside, FLAG),
    FIELD(sd_descriptor, path, TEXT),      {0}};
static const field socket_fields[] = {
    FIELD(sd_socket, inode, WORD),      FIELD(sd_socket, tcp, FLAG),
    FIELD(sd_socket, listening, FLAG),  FIELD(sd_socket, peer, WORD),
    FIELD(sd_socket, queued_at, WORD),  FIELD(sd_socket, accepted_by, WORD),
    FIELD(sd_socket, unread, WORD),     FIELD(sd_socket, unsent, WORD),
    FIELD(sd_socket, spoke_last, FLAG), FIELD(sd_socket, local, CHARS),
    FIELD(sd_socket, remote, CHARS),    {0}};
static const field memory_fields[] = {FIELD(sd_shared_memory, object, WORD),
                                      FIELD(sd_shared_memory, named, FLAG),
                                      FIELD(sd_shared_memory, by_handle, FLAG),
                                      FIELD(sd_shared_memory, outside, FLAG),
                                      {0}};
static const field lost_fields[] = {FIELD(sd_lost_thread, tid, INTEGER),
                                    FIELD(sd_lost_thread, routine, WORD),
                                    FIELD(sd_lost_thread, routine_name, TEXT),
                                    FIELD(sd_lost_thread, was_woken, FLAG),
                                    {0}};
static const field launch_fields[] = {
    FIELD(sd_launch, name, TEXT),     FIELD(sd_launch, grid, CHARS),
    FIELD(sd_launch, block, CHARS),   FIELD(sd_launch, stream, WORD),
    FIELD(sd_launch, count, INTEGER), {0}};
static const field process_fields[] = {FIELD(sd_hang_process, pid, INTEGER),
                                       FIELD(sd_hang_process, parent, INTEGER),
                                       FIELD(sd_hang_process, name, CHARS),
                                       FIELD(sd_hang_process, age_s, SECONDS),
                                       FIELD(sd_hang_process, burning_s, SECONDS),
                                       FIELD(sd_hang_process, outside, FLAG),
                                       FIELD(sd_hang_process, adopted, FLAG),
                                       FIELD(sd_hang_process, forked, FLAG),
                                       FIELD(sd_hang_process, fork_server, FLAG),
                                       FIELD(sd_hang_process, hidden, FLAG),
                                       FIELD(sd_hang_process, receiving, FLAG),
                                       FIELD(sd_hang_process, has_timer, FLAG),
                                       FIELD(sd_hang_process, doomed, FLAG),
                                       FIELD(sd_hang_process, kernel_signals, FLAG),
                                       FIELD(sd_hang_process, uses_cuda, FLAG),
                                       FIELD(sd_hang_process, logs_launches, FLAG),
                                       FIELD(sd_hang_process, logs_opencl, FLAG),
                                       FIELD(sd_hang_process, awaits_callback, FLAG),
                                       FIELD(sd_hang_process, unfinished, INTEGER),
                                       LIST_FIELD(sd_hang_process, launches, launch_fields),
                                       FIELD(sd_hang_process, caught, WORD),
                                       LIST_FIELD(sd_hang_process, threads, thread_fields),
                                       LIST_FIELD(sd_hang_process, descriptors, descriptor_fields),
                                       LIST_FIELD(sd_hang_process, locks, lock_fields),
                                       LIST_FIELD(sd_hang_process, memories, memory_fields),
                                       LIST_FIELD(sd_hang_process, lost, lost_fields),
                                       {0}};
static const field held_fields[] = {FIELD(sd_held_object, object, WORD), {0}};
static const field ended_fields[] = {FIELD(sd_ended, pid, INTEGER),
                                     FIELD(sd_ended, parent, INTEGER),
                                     FIELD(sd_ended, name, CHARS),
                                     FIELD(sd_ended, ago_s, SECONDS),
                                     FIELD(sd_ended, undated, FLAG),
                                     FIELD(sd_ended, status_known, FLAG),
                                     FIELD(sd_ended, wait_status, INTEGER),
                                     FIELD(sd_ended, lived_s, SECONDS),
                                     FIELD(sd_ended, held_known, FLAG),
                                     LIST_FIELD(sd_ended, held, held_fields),
                                     {0}};
static const field snapshot_fields[] = {FIELD(sd_snapshot, root, INTEGER),
                                        FIELD(sd_snapshot, watched_s, SECONDS),
                                        LIST_FIELD(sd_snapshot, processes, process_fields),
                                        LIST_FIELD(sd_snapshot, sockets, socket_fields),
                                        LIST_FIELD(sd_snapshot, deaths, ended_fields),
                                        FIELD(sd_snapshot, unseen, TEXTS),
                                        FIELD(sd_snapshot, notes, TEXTS),
                                        {0}};

static json_t *write_record(const field *fields, const char *record);

static json_t *write_list(const field *spec, const void *member) {
  any_list list;
  memcpy(&list, member, sizeof list);
  json_t *json = list.count ? sd_must(json_array()) : NULL;
  for (size_t i = 0; i < list.count; i++)
    sd_json_append(json, write_record(spec->fields, list.items + i * spec->size));
  return json;
}

// NULL for a zero.
static json_t *write_field(const field *spec, const void *member) {
  switch (spec->type) {
  case FLAG: return *(const bool *)member ? json_true() : NULL;
  case INTEGER: return *(const int *)member ? json_integer(*(const int *)member) : NULL;
  case WORD: {
    uint64_t word = *(const uint64_t *)member;
    return word ? json_sprintf("%" PRIx64, word) : NULL;
  }
  case SECONDS: return *(const double *)member > 0 ? json_real(*(const double *)member) : NULL;
  case CHARS: return *(const char *)member ? sd_json_string(member) : NULL;
  case TEXT: return *(char *const *)member ? sd_json_string(*(char *const *)member) : NULL;
  case TEXTS: return sd_json_strings(sd_strings_argv(member));
  case CHOICE: {
    unsigned choice = *(const unsigned *)member;
    return choice ? json_string(spec->choices[choice]) : NULL;
  }
  case STACK: return ((const sd_stack *)member)->frames.count ? sd_stack_to_json(member) : NULL;
  case RECORD: {
    SD_AUTO(json_t) *json = write_record(spec->fields, member);
    return json_object_size(json) ? SD_MOVE(json) : NULL;
  }
  case LIST: return write_list(spec, member);
  }
  return NULL;
}

static json_t *write_record(const field *fields, const char *record) {
  json_t *json = sd_must(json_object());
  for (const field *spec = fields; spec->name; spec++) {
    json_t *value = write_field(spec, record + spec->offset);
    if (value) sd_json_set(json, spec->name, value);
  }
  return json;
}

json_t *sd_snapshot_to_json(const sd_snapshot *snapshot) {
  json_t *json = sd_must(json_pack("{si}", "format", SD_SNAPSHOT_FORMAT));
  json_object_update_new(json, write_record(snapshot_fields, (const char *)snapshot));
  return json;
}

static sd_status read_record(const field *fields, const json_t *json, char *record, sd_error *err);

static sd_status read_list(const field *spec, const json_t *json, void *member, sd_error *err) {
  if (!json_is_array(json)) return sd_fail(err, SD_INVALID, "not an array");
  size_t count = json_array_size(json);
  if (count == 0) return SD_OK;
  any_list list = {.items = sd_alloc(count, spec->size), .count = count, .capacity = count};
  memcpy(member, &list, sizeof list);
  for (size_t i = 0; i < count; i++)
    if (read_record(spec->fields, json_array_get(json, i), list.items + i * spec->size, err))
      return sd_wrap(err, "item %zu", i);
  return SD_OK;
}

static bool read_text(const field *spec, const char *text, void *member) {
  if (spec->type == CHARS) snprintf(member, spec->size, "%s", text);
  if (spec->type == TEXT) *(char **)member = sd_copy_text(text);
  if (spec->type == WORD) {
    char *end = NULL;
    *(uint64_t *)member = strtoull(text, &end, 16);
    return end != text && !*end;
  }
  for (unsigned i = 0; spec->type == CHOICE && spec->choices[i]; i++) {
    *(unsigned *)member = i;
    if (strcmp(spec->choices[i], text) == 0) return true;
  }
  return spec->type != CHOICE;
}

static bool read_value(const field *spec, const json_t *json, void *member) {
  switch (spec->type) {
  case FLAG: *(bool *)member = json_is_true(json); return json_is_boolean(json);
  case INTEGER:
    *(int *)member = (int)json_integer_value(json);
    return json_is_integer(json) && *(int *)member == json_integer_value(json);
  case SECONDS:
    *(double *)member = json_number_value(json);
    return json_is_number(json) && json_number_value(json) >= 0;
  case TEXTS: sd_json_read_strings(json, member); return json_is_array(json);
  case STACK: *(sd_stack *)member = sd_stack_from_json(json); return json_is_object(json);
  default: return json_is_string(json) && read_text(spec, json_string_value(json), member);
  }
}

static sd_status read_field(const field *spec, const json_t *json, void *member, sd_error *err) {
  if (spec->type == RECORD) return read_record(spec->fields, json, member, err);
  if (spec->type == LIST) return read_list(spec, json, member, err);
  return read_value(spec, json, member) ? SD_OK : sd_fail(err, SD_INVALID, "not a valid value");
}

static sd_status read_record(const field *fields, const json_t *json, char *record, sd_error *err) {
  if (!json_is_object(json)) return sd_fail(err, SD_INVALID, "not an object");
  for (const field *spec = fields; spec->name; spec++) {
    const json_t *value = json_object_get(json, spec->name);
    if (value && read_field(spec, value, record + spec->offset, err) != SD_OK)
      return sd_wrap(err, "%s", spec->name);
  }
  return SD_OK;
}

sd_status sd_snapshot_from_json(const json_t *json, sd_snapshot *out, sd_error *err) {
  *out = (sd_snapshot){0};
  SD_TRY(sd_json_check_format(json, "a snapshot", SD_SNAPSHOT_FORMAT, err));
  SD_TRY(read_record(snapshot_fields, json, (char *)out, err));
  sd_snapshot_sort(out);
  for (size_t i = 0; i < out->processes.count; i++) {
    const sd_hang_process *process = &out->processes.items[i];
    if (process->threads.count == 0)
      return sd_fail(err, SD_INVALID, "process %d has no threads", process->pid);
    if (i > 0 && process[-1].pid == process->pid)
      return sd_fail(err, SD_INVALID, "process %d is listed twice", process->pid);
  }
  if (!sd_find_process(out, out->root))
    return sd_fail(err, SD_INVALID, "its root process is not among its processes");
  return SD_OK;
}
