// sampler.h: what the parts of the observer share, and remember from one look to the next.
#pragma once

#include "devices/launch_log.h"
#include "hang/observe/observer.h"
#include "hang/observe/parse.h"

enum { SD_SAMPLES_KEPT = 8 };

// The latest few hashes of something that may recur.
typedef struct sd_samples {
  uint64_t hashes[SD_SAMPLES_KEPT];
  size_t count; // ever taken
} sd_samples;

// What stopping a thread showed of the socket call that it was in.
typedef struct sd_timeout_answer {
  sd_call call;
  uint64_t sleeps; // of the thread, before the stop
  bool timed;
} sd_timeout_answer;

typedef struct sd_thread_sampler {
  sd_run_counts counts;
  sd_call call;
  uint64_t place; // identifies the wait across wake-ups
  bool known;     // it was seen before
  bool settled;   // its wait was read in full since it last ran
  bool was_running;
  bool call_hidden; // /proc would not show it
  bool was_ticking; // this and the next two are of the last wait that it was seen in
  int first_fd;
  double slept_s;
  bool timeout_assumed; // its socket could not be asked
  sd_timeout_answer timeout_answer;
  bool shared_futex;
  uint64_t python_mutex; // the byte for which it waits in Python's parking lot, or 0
  bool holds_gil;
  pid_t joined; // as its wait's, for as long as it keeps its stack
  bool stack_read, stack_whole;
  uint64_t bytes_written, io_calls;
  uint64_t activity_count; // of its sleeps and transfers, when it was last to be sampled
  bool repeats;            // a sample has recurred
  double io_read_at_s;
  sd_samples registers, stack_tops; // while it burns
  uint64_t sampled_sp;
  double next_sample_s, next_lap_test_s;
  uint64_t loop;          // identifies the state in which it spins
  uint64_t role_place;    // where its device role was read, if it was at rest
  sd_samples idle_places; // of a driver's thread
  uint64_t device_call;   // identifies the caller's stack when its role was last read
  int role_stops;         // of ours, since it came to this wait
  double device_call_at_s, next_role_s, cuda_progress_at_s;
} sd_thread_sampler;

typedef struct sd_shared_range {
  uint64_t start, end, object;
} sd_shared_range;

// Where glibc keeps its threads, from the symbols that it exports for debuggers.
typedef struct sd_libc_layout {
  bool knows_descriptors, knows_lists;       // each has passed a check against the live process
  uint64_t stack_cache, stacks_used;         // the lists of unused descriptors, and of the others
  uint32_t size;                             // of a descriptor
  uint32_t tid, list, routine, cancel_state; // offsets in a descriptor
} sd_libc_layout;

typedef struct sd_process_sampler {
  uint64_t start_ticks, reaped_faults;
  char kernel_name[64];
  int pidfd;
  bool has_reaped; // a child, since the last look
  bool death_seen; // of a child, since it last did
  bool gone;
  bool invisible; // it lives, but /proc does not show it
  bool details_read;
  bool ran;            // since the last look
  sd_run_counts spent; // by all its threads, in that time
  bool details_old;    // it ran since its descriptors and maps were read
  double details_at_s, alarm_until_s;
  bool timer_signals; // a POSIX timer will send it a signal, which may end it
  bool foreign_ids;   // it is in another pid namespace
  bool python;
  sd_buffer maps;
  SD_LIST(sd_shared_range) shared;
  bool lost_read, lost_guessed;
  sd_libc_layout layout;
  bool uses_opencl;
  sd_shared_range cuda_data, opencl_data; // of our libraries that log launches
  sd_log_activity cuda_activity;
  double cuda_refusal_at_s;
} sd_process_sampler;

typedef struct sd_unwinder sd_unwinder;

typedef struct sd_outside_end {
  uint64_t object;
  bool readable, writable;
} sd_outside_end;
typedef SD_LIST(sd_outside_end) sd_outside_ends;

struct sd_observer {
  sd_snapshot snapshot;
  const sd_job *job;              // NULL when attached to a pid
  const sd_pids *ignored_threads; // or NULL
  sd_look look;
  sd_deadline stacks_deadline;
  int64_t last_look_ns, last_death_ns;
  double step_s; // since the last look
  sd_buffer text;
  uint64_t newest_pid;
  bool pids_changed, pids_just_changed, newly_settled, newly_orphaned;
  double sockets_at_s, outsiders_at_s;
  sd_outside_ends own, outside; // by object: our own descriptors, and those of others
  sd_strings invisible;         // what to say of each such process that there has been
  sd_pids to_follow;
  bool unfollowed, just_followed; // waits that may lead outside; processes found there
  SD_LIST(sd_unwinder *) unwinders;
  // Why each of these last failed, as an errno, or 0.
  int ptrace_error, sock_diag_error, borrow_error;
};

static inline bool sd_is_thorough(const sd_observer *observer) {
  return observer->look != SD_LOOK_ROUTINE;
}
// /proc/PID is empty once the leader has left, so a process is read through a live thread.
static inline pid_t sd_live_tid(const sd_hang_process *process) {
  return process->threads.items[0].tid;
}

// tree.c: brings the processes and their threads up to date.
void sd_look_at_tree(sd_observer *observer);
void sd_forget_process(sd_hang_process *process);

// threads.c. False if the thread has ended.
bool sd_look_at_thread(sd_observer *observer, sd_hang_process *process, sd_thread *thread);
// The text is the observer's, until the next read. NULL on failure, with errno.
const char *sd_read_task_file(sd_observer *observer, pid_t tid, const char *name);
// Whether so much since the last look amounts to wanting the CPU throughout.
bool sd_is_burning(const sd_observer *observer, sd_run_counts spent);
void sd_read_thread_io(sd_observer *observer, sd_thread *thread);

// waits.c, futex.c: fill in thread->wait from its sampler's call.
void sd_decode_wait(sd_observer *observer, sd_hang_process *process, sd_thread *thread);
void sd_decode_futex(sd_hang_process *process, sd_thread *thread);
// From the arguments of flock, and of fcntl.
sd_file_lock sd_whole_file_lock(const uint64_t *args);
bool sd_read_range_lock(pid_t tid, const uint64_t *args, sd_file_lock *out);
typedef struct sd_named_file {
  char name[512];      // as the thread gave it
  char path[512 + 64]; // by which we reach it
} sd_named_file;
bool sd_read_named_file(pid_t tid, int folder, uint64_t name_address, sd_named_file *out);
// Whether it is blocked in a call that a stop neither cuts short nor makes start its time afresh.
bool sd_restarts_unseen(const sd_thread *thread);
// Whether a stop could make the call return with only a part of its bytes transferred.
bool sd_stop_cuts_short(const sd_call *call);
bool sd_is_in_python_join(const sd_thread *thread);
// With the thread's stack, if it has been read.
void sd_refine_futex(const sd_hang_process *process, sd_thread *thread);

// socket_timeouts.c
// For a thread that is blocked on `fd`. True too if that cannot be told.
bool sd_has_socket_timeout(sd_observer *observer, const sd_hang_process *process, sd_thread *thread,
                           int fd, bool writes);
// Where descriptors cannot be borrowed: stops each reader whose timeout had to be assumed.
void sd_ask_for_socket_timeouts(sd_observer *observer);

// memory.c
void sd_read_maps(sd_hang_process *process);
sd_shared_range sd_find_vdso(const sd_hang_process *process);
// Of all that the process can write, but for `skipped`. False if there is too much.
bool sd_hash_memory(const sd_hang_process *process, const sd_shared_range *skipped,
                    size_t skipped_count, uint64_t *hash);

// descriptors.c
void sd_read_descriptors(sd_observer *observer, sd_hang_process *process, bool with_locks);

// glibc.c
const sd_libc_layout *sd_libc_layout_of(const sd_hang_process *process);
// The live thread whose descriptor holds that address, or 0.
pid_t sd_tid_of_descriptor_around(sd_hang_process *process, uint64_t address);
// False if that is no thread descriptor; `*tid` is not positive if its thread is gone.
bool sd_tid_of_pthread(sd_hang_process *process, uint64_t pthread, pid_t *tid);
void sd_find_lost(const sd_snapshot *snapshot, sd_hang_process *process);
void sd_find_woken_lost(const sd_snapshot *snapshot, sd_hang_process *process);

// outsiders.c
void sd_note_own_descriptors(sd_observer *observer);
void sd_find_outsiders(sd_observer *observer);
void sd_mark_outside_ends(sd_observer *observer);

// devices.c, launch_log.c
void sd_note_device_library(sd_hang_process *process, const sd_mapping *mapping);
// The launches themselves are read only in a thorough look.
void sd_read_launch_logs(const sd_observer *observer, sd_hang_process *process);

// spin.c
void sd_look_for_spinners(sd_observer *observer);

// stacks.c, python.c
void sd_unwinders_free(sd_observer *observer);
void sd_add_python_frames(sd_observer *observer, const sd_pids *pids);
// Makes these the thread's native frames, around the Python frames that it has. Takes them over.
void sd_set_native_frames(sd_thread *thread, sd_stack *native);

// blind_spots.c
void sd_list_blind_spots(sd_observer *observer);
void sd_note_invisible(sd_observer *observer, const sd_hang_process *process);
// Adds a note unless the snapshot has it.
void sd_add_note(sd_observer *observer, const char *format, ...) SD_PRINTF(2, 3);
