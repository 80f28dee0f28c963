// graph.h: who could end each thread's wait, and by what means.
// A graph borrows its snapshot, which must not change while the graph lives.
#pragma once

#include "hang/snapshot/snapshot.h"

// Wake sources: the ways in which a wait might still end. A wait inherits those of everyone who
// could end it.
enum {
  SD_WAKE_WORK = 1 << 0,      // a thread is making progress
  SD_WAKE_SLEEP = 1 << 1,     // a sleep will end
  SD_WAKE_OUTSIDE = 1 << 2,   // input, a device or a peer that is not in the snapshot
  SD_WAKE_UNSEEN = 1 << 3,    // a thread that we may not look at
  SD_WAKE_HEARTBEAT = 1 << 4, // a timer that keeps leading back to the same wait
  SD_WAKE_STRANGER = 1 << 5,  // a debugger, or whoever opens a named object or thaws a cgroup
  SD_WAKE_TIMEOUT = 1 << 6,   // a wait will give up
  SD_WAKE_PING = 1 << 7,      // the timer of a peer that only pings a server
  SD_WAKE_CLIENT = 1 << 8,    // a new connection
  SD_WAKE_SIGNAL = 1 << 9,    // a signal that nobody in the tree is about to send
  SD_WAKE_DRIVER = 1 << 14,   // an idle thread of a device's driver, which may run a callback
  SD_WAKE_DEVICE = 1 << 15,   // a device will finish its work
  SD_WAKE_UNASKED = SD_WAKE_CLIENT | SD_WAKE_SIGNAL | SD_WAKE_DRIVER,
  SD_WAKE_TIMERS = SD_WAKE_HEARTBEAT | SD_WAKE_TIMEOUT,
};

typedef enum sd_hang_edge_kind {
  SD_EDGE_MEMBER,    // from a process to its thread, or from a crowd to its process
  SD_EDGE_OWNER,     // to the thread that owns the lock, or is joined
  SD_EDGE_ANY_OWNER, // to a process, one of whose threads is that owner
  SD_EDGE_FILE_LOCK, // to a process that holds the lock, or has the marker file open
  SD_EDGE_CHILD,
  SD_EDGE_CHANNEL, // to a process that holds the other end
  SD_EDGE_MEMORY,  // to a process that can write the futex or the flag
  SD_EDGE_SIGNAL,  // to whoever could end the wait unasked; not part of any chain
} sd_hang_edge_kind;

typedef struct sd_hang_node sd_hang_node;

typedef struct sd_hang_edge {
  sd_hang_node *to;
  sd_hang_edge_kind kind;
  const sd_descriptor *awaited; // the waiter's end, or NULL
  const sd_descriptor *held;    // the other end, or NULL
  const sd_file_lock *lock;     // the lock in the way, or NULL
  bool writes;
  bool spare;     // the holder has only a copy, and a likelier one has an edge too
  bool may_open;  // to those who have yet to map the memory: they count as strangers
  unsigned pings; // the wake sources that count as SD_WAKE_PING once they have crossed it
} sd_hang_edge;

// A thread; or with `thread` NULL a process, which stands for any one of its threads; or with
// `process` NULL too a crowd, which stands for any one of many processes.
struct sd_hang_node {
  const sd_hang_process *process;
  const sd_thread *thread;
  sd_hang_node *home;   // the node of the process
  sd_hang_node *leader; // the node of its first thread; the others follow
  SD_LIST(sd_hang_edge) edges;
  // To the holders of an object beyond the first few. Crowds keep the graph linear in size when
  // a thousand workers share one queue.
  SD_LIST(sd_hang_edge) crowds;
  unsigned own_wakes, wakes;
  bool listens; // it waits for connections, perhaps among other things
  // Of a process:
  bool is_awaited;                 // by its parent, in any way; or it is the command
  const sd_hang_node *exit_waiter; // the thread that waits for its exit, or NULL
};

// What one process does with one object.
typedef struct sd_object_use {
  uint64_t key;
  bool readable, writable;
  const sd_hang_node *waiter;
} sd_object_use;

typedef struct sd_graph {
  const sd_snapshot *snapshot;
  sd_hang_node *nodes; // threads, processes in the snapshot's order, anyone at all, other crowds
  size_t thread_count, node_count, edge_count;
  SD_LIST(sd_object_use) uses;
  double elapsed_s; // as a timeout is told to the user
} sd_graph;

// The most holders of one object that a wait has edges to.
enum { SD_HOLDERS_MAX = 32 };

// A timed wait that recurs faster than `stall_s` is a heartbeat.
sd_graph sd_graph_build(const sd_snapshot *snapshot, double stall_s);
void sd_graph_free(sd_graph *graph);

// NULL when there is none.
sd_hang_node *sd_graph_process(const sd_graph *graph, pid_t pid);
const sd_hang_node *sd_graph_thread(const sd_graph *graph, pid_t tid);
// Zero if the process has no descriptor for the object.
sd_object_use sd_use_of(const sd_graph *graph, const sd_hang_node *home, uint64_t object);
// The thread of `home` that waits on this object, or NULL.
static inline const sd_hang_node *sd_waiter_on(const sd_graph *graph, const sd_hang_node *home,
                                               uint64_t object) {
  return sd_use_of(graph, home, object).waiter;
}

#define SD_EACH_THREAD(node, home)                                                                 \
  for (sd_hang_node *node = (home)->leader;                                                        \
       node < (home)->leader + (home)->process->threads.count; node++)
#define SD_EACH_PROCESS(home, graph)                                                               \
  for (sd_hang_node *home = (graph)->nodes + (graph)->thread_count; home->process; home++)
#define SD_ALL_THREADS(node, graph) for (sd_hang_node *node = (graph)->nodes; node->thread; node++)

// For graph.c alone: the steps of the build.
void sd_graph_add_wakers(sd_graph *graph, double stall_s);
void sd_graph_spread_wakes(sd_graph *graph);
