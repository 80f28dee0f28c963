// words.h: threads, waits and deaths in the words of a report. Each appends to `out`.
#pragma once

#include "hang/judge/diagnosis.h"

// "pid 12 (name)"
void sd_say_process(sd_buffer *out, const sd_hang_process *process);
// The same, or "thread 13 of pid 12 (name)".
void sd_say_thread(sd_buffer *out, const sd_hang_node *node);
// "a pipe (fd 3)", "the connection 127.0.0.1:4000 to 127.0.0.1:9090 (fd 5)"
void sd_say_descriptor(sd_buffer *out, const sd_snapshot *snapshot,
                       const sd_descriptor *descriptor);
// "waits for a mutex". A wait on several descriptors is told by the one of the link's edge.
void sd_say_wait(sd_buffer *out, const sd_snapshot *snapshot, sd_hang_link link);
// "waits for the device in clFinish"
void sd_say_device_wait(sd_buffer *out, const sd_thread *thread);
// ", held by pid 12 (name)", or nothing.
void sd_say_waker(sd_buffer *out, const sd_snapshot *snapshot, sd_hang_link link);
// Who, where, the wait, and who could end it.
void sd_say_link(sd_buffer *out, const sd_snapshot *snapshot, sd_hang_link link);
// "pid 14 (name) was killed by SIGKILL 2.0 s ago"
void sd_say_death(sd_buffer *out, const sd_ended *death);

// "all_reduce, called from link (train.py:10)"
void sd_say_call(sd_buffer *out, const sd_thread *thread);
