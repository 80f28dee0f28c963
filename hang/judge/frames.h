// frames.h: what a thread's stack says about its wait. Without a stack, every answer is no.
#pragma once

#include "hang/snapshot/snapshot.h"

// A call of Python's standard library whose meaning the system call does not show.
typedef enum sd_library_call {
  SD_IN_PROCESS_QUEUE, // everyone holds both ends of its pipe, by design
  SD_IN_PROCESS_POOL,  // multiprocessing.Pool, which forgets the task of a worker that dies
  SD_IN_QUEUE_FEEDER,  // the thread that writes what was put in a queue
  SD_IN_MESSAGE,       // it reads a length, and then that many bytes
  SD_IN_SHARED_LOCK,   // the semaphore is used as a lock
  SD_IN_POOL_TASK,     // a worker has a task in hand
} sd_library_call;

// The frame of that call, or NULL.
const sd_frame *sd_library_frame(const sd_thread *thread, sd_library_call call);

// Whether a frame of the user's own Python code is on the stack.
bool sd_runs_users_python(const sd_thread *thread);
// The function of a library that the user's innermost frame has called, or NULL.
const sd_frame *sd_called_frame(const sd_thread *thread);
// Whether they are in the same call, made from the same line.
bool sd_same_place(const sd_thread *a, const sd_thread *b);
// Whether both run inside one library or package, not counting the language's own locks and queues.
bool sd_share_library(const sd_thread *a, const sd_thread *b);
// Whether both run native code of one program or library.
bool sd_share_native_code(const sd_thread *a, const sd_thread *b);
