// For each kind of wait: who could end it. A missing waker would get a healthy job ended, while one
// too many only delays a verdict, so every doubt adds one.
#include <signal.h>

#include "base/sorted.h"
#include "hang/judge/graph.h"

typedef struct holding {
  uint64_t object;
  sd_hang_node *home;
  const sd_descriptor *descriptor; // or NULL
  const sd_file_lock *lock;        // or NULL
  sd_hang_node *crowd;             // in the first holding of an object, once it is needed
} holding;
typedef SD_LIST(holding) holdings;

typedef struct thread_entry {
  pid_t tid;
  sd_hang_node *node;
} thread_entry;

typedef struct builder {
  sd_graph *graph;
  const sd_snapshot *snapshot;
  double stall_s;
  sd_hang_node *anyone;
  bool unknown_holders;
  holdings readers, writers, lockers;
  holdings sharers;      // of memory and of files
  holdings children;     // by their parent's pid
  holdings fifo_openers; // under 0
  SD_LIST(thread_entry) threads;
} builder;

static int order_holdings(const void *left, const void *right) {
  const holding *a = left, *b = right;
  return a->object != b->object ? sd_order_words(a, b) : (a->home > b->home) - (a->home < b->home);
}

static void index_descriptors(builder *b, sd_hang_node *home) {
  SD_EACH(held, &home->process->descriptors) {
    holding entry = {held->object, home, held};
    if (!held->object) continue;
    if (held->kind == SD_FD_FILE) *SD_PUSH(&b->sharers) = entry;
    if (held->kind != SD_FD_FILE && held->readable) *SD_PUSH(&b->readers) = entry;
    if (held->kind != SD_FD_FILE && held->writable) *SD_PUSH(&b->writers) = entry;
  }
  SD_EACH(lock, &home->process->locks) {
    const sd_descriptor *file = sd_find_descriptor(home->process, lock->fd);
    if (file) *SD_PUSH(&b->lockers) = (holding){file->object, home, file, lock};
  }
}

static void build_indexes(builder *b) {
  SD_EACH_PROCESS(home, b->graph) {
    index_descriptors(b, home);
    SD_EACH(memory, &home->process->memories)
      *SD_PUSH(&b->sharers) = (holding){memory->object, home};
    SD_EACH_THREAD(node, home) {
      *SD_PUSH(&b->threads) = (thread_entry){node->thread->tid, node};
      if (sd_waits_for(node->thread, SD_WAIT_FIFO_OPEN)) SD_PUSH(&b->fifo_openers)->home = home;
    }
    *SD_PUSH(&b->children) = (holding){(uint32_t)home->process->parent, home};
    b->unknown_holders |= home->process->hidden || home->process->receiving;
  }
  holdings *indexes[] = {&b->readers, &b->writers, &b->lockers, &b->sharers, &b->children};
  for (size_t i = 0; i < SD_COUNT(indexes); i++)
    if (indexes[i]->count)
      qsort(indexes[i]->items, indexes[i]->count, sizeof(holding), order_holdings);
  SD_SORT(&b->threads, tid);
}

static sd_hang_edge *add_edge(sd_hang_node *node, sd_hang_node *to, sd_hang_edge_kind kind) {
  sd_hang_edge *edge = SD_PUSH(&node->edges);
  *edge = (sd_hang_edge){.to = to, .kind = kind};
  return edge;
}

// The first few holders of an object, borrowed. The node gets one edge for all the rest.
static holdings holders_of(builder *b, sd_hang_node *node, const holdings *index, uint64_t object,
                           sd_hang_edge_kind kind) {
  holding *first = SD_FIND(index, object, object);
  if (!first) return (holdings){0};
  holding *end = index->items + index->count, *rest = first;
  while (rest < end && rest->object == object && rest - first < SD_HOLDERS_MAX) rest++;
  if (rest < end && rest->object == object && !first->crowd) {
    first->crowd = &b->graph->nodes[b->graph->node_count++];
    for (const holding *other = rest; other < end && other->object == object; other++)
      add_edge(first->crowd, other->home, SD_EDGE_MEMBER);
  }
  if (first->crowd) *SD_PUSH(&node->crowds) = (sd_hang_edge){first->crowd, kind};
  return (holdings){first, (size_t)(rest - first)};
}

static void add_children(builder *b, sd_hang_node *node) {
  SD_EACH_WITH(child, &b->children, object, (uint32_t)node->process->pid)
    add_edge(node, child->home, SD_EDGE_CHILD);
}

static void add_signalling_children(builder *b, sd_hang_node *node) {
  holdings children =
      holders_of(b, node, &b->children, (uint32_t)node->process->pid, SD_EDGE_SIGNAL);
  SD_EACH(child, &children) add_edge(node, child->home, SD_EDGE_SIGNAL);
}

static void add_any_signal(builder *b, sd_hang_node *node) {
  node->own_wakes |= SD_WAKE_SIGNAL;
  add_edge(node, b->anyone, SD_EDGE_SIGNAL);
}

// A handler can end almost any wait. Every shell catches SIGINT, so that is expected only from a
// parent or a child.
static void add_handlers(builder *b, sd_hang_node *node) {
  const uint64_t real_time = ~(SD_SIGNAL_BIT(34) - 1);
  const uint64_t notices = SD_SIGNAL_BIT(SIGIO) | SD_SIGNAL_BIT(SIGUSR1) | SD_SIGNAL_BIT(SIGUSR2) |
                           SD_SIGNAL_BIT(SIGCONT) | SD_SIGNAL_BIT(SIGURG) | SD_SIGNAL_BIT(SIGPWR);
  const uint64_t quits = SD_SIGNAL_BIT(SIGTERM) | SD_SIGNAL_BIT(SIGHUP) | SD_SIGNAL_BIT(SIGQUIT);
  const uint64_t caught = node->process->caught;
  if (caught & (notices | quits | real_time)) add_any_signal(b, node);
  if (caught & (SD_SIGNAL_BIT(SIGCHLD) | SD_SIGNAL_BIT(SIGINT))) add_signalling_children(b, node);
  if (!(caught & SD_SIGNAL_BIT(SIGINT))) return;
  sd_hang_node *parent = sd_graph_process(b->graph, node->process->parent);
  if (parent) add_edge(node, parent, SD_EDGE_SIGNAL);
}

static void add_awaited_process(builder *b, sd_hang_node *node, pid_t pid) {
  sd_hang_node *awaited = sd_graph_process(b->graph, pid);
  if (awaited) add_edge(node, awaited, SD_EDGE_CHILD);
  else node->own_wakes |= SD_WAKE_OUTSIDE;
}

static void add_child_wakers(builder *b, sd_hang_node *node) {
  pid_t target = node->thread->wait.target;
  if (target) add_awaited_process(b, node, target);
  else add_children(b, node);
  if (node->edges.count == 0) node->own_wakes |= SD_WAKE_OUTSIDE;
}

// Adds an edge to each process that holds the other end, and says how many are not the waiter's.
static size_t add_holders(builder *b, sd_hang_node *node, const sd_descriptor *awaited,
                          bool writes) {
  uint64_t other_end = sd_other_end(b->snapshot, awaited);
  size_t first = node->edges.count, others = 0;
  holdings holders =
      holders_of(b, node, writes ? &b->readers : &b->writers, other_end, SD_EDGE_CHANNEL);
  SD_EACH(holder, &holders) {
    const sd_descriptor *held = holder->descriptor;
    if (node->edges.count > first && node->edges.items[node->edges.count - 1].to == holder->home)
      continue;
    sd_hang_edge *edge = add_edge(node, holder->home, SD_EDGE_CHANNEL);
    edge->awaited = awaited;
    edge->held = held;
    edge->writes = writes;
    // A child that neither made the connection nor waits on it only inherited it.
    const sd_hang_node *parent = sd_graph_process(b->graph, holder->home->process->parent);
    edge->spare = held->kind == SD_FD_SOCKET && parent && parent != node->home &&
                  sd_use_of(b->graph, parent, other_end).key &&
                  !sd_waiter_on(b->graph, holder->home, other_end);
    others += holder->home != node->home;
  }
  if (node->edges.count == first || awaited->outside) node->own_wakes |= SD_WAKE_OUTSIDE;
  return others;
}

static size_t add_socket_wakers(builder *b, sd_hang_node *node, const sd_descriptor *descriptor,
                                bool writes) {
  const sd_socket *socket = sd_socket_of(b->snapshot, descriptor);
  if (socket && socket->listening && node->process->fork_server) {
    // Only the job knows its address.
    add_any_signal(b, node);
    return 0;
  }
  if (socket && socket->listening) {
    node->listens = node->home->listens = true;
    node->own_wakes |= SD_WAKE_CLIENT;
    // The next client may be in the tree, and merely slow to start.
    add_edge(node, b->anyone, SD_EDGE_SIGNAL)->pings = SD_WAKE_HEARTBEAT;
    return 0;
  }
  // An edge-triggered set lists sockets for writing that have nothing to write.
  writes = writes && socket && socket->unsent;
  const sd_socket *peer = socket ? sd_find_socket(b->snapshot, socket->peer) : NULL;
  // TCP delivers on timers of its own: delayed acknowledgements, and probes of a closed window.
  if (peer && peer->tcp && (writes ? peer->unread == 0 : peer->unsent > 0 && socket->unread == 0))
    node->own_wakes |= SD_WAKE_WORK;
  return add_holders(b, node, descriptor, writes);
}

static size_t add_member_wakers(builder *b, sd_hang_node *node, const sd_awaited *awaited) {
  const sd_descriptor *descriptor = sd_find_descriptor(node->process, awaited->fd);
  size_t others = 0;
  switch (descriptor ? descriptor->kind : SD_FD_OTHER) {
  case SD_FD_SOCKET: return add_socket_wakers(b, node, descriptor, awaited->writes);
  case SD_FD_PIPE: return add_holders(b, node, descriptor, awaited->writes);
  case SD_FD_EVENT:
    if (node->process->kernel_signals) node->own_wakes |= SD_WAKE_OUTSIDE;
    return add_holders(b, node, descriptor, awaited->writes);
  case SD_FD_FIFO:
    others = add_holders(b, node, descriptor, awaited->writes);
    if (!others) node->own_wakes |= SD_WAKE_STRANGER;
    add_any_signal(b, node);
    return others;
  case SD_FD_SIGNAL: add_any_signal(b, node); __attribute__((fallthrough));
  case SD_FD_TIMER:
    if (descriptor->armed)
      node->own_wakes |= node->thread->wakeups < 2 ? SD_WAKE_TIMEOUT : SD_WAKE_HEARTBEAT;
    return 0;
  case SD_FD_PROCESS: add_awaited_process(b, node, descriptor->target); return 1;
  default: node->own_wakes |= SD_WAKE_OUTSIDE; return 0;
  }
}

static void add_descriptor_wakers(builder *b, sd_hang_node *node) {
  size_t others = 0;
  SD_EACH(awaited, &node->thread->wait.fds) others += add_member_wakers(b, node, awaited);
  SD_EACH(edge, &node->edges) edge->spare |= others && edge->to == node->home;
  if (node->process->fork_server) {
    // Its pipes only tell it when to leave. Whoever waits for it is waiting for one of its workers.
    SD_EACH(edge, &node->edges) edge->kind = SD_EDGE_SIGNAL;
    SD_EACH(crowd, &node->crowds) crowd->kind = SD_EDGE_SIGNAL;
    add_children(b, node);
  }
  // Another thread can cancel this one, shut its socket down or add to its epoll set.
  add_edge(node, node->home, SD_EDGE_SIGNAL);
  if (b->unknown_holders) add_edge(node, b->anyone, SD_EDGE_SIGNAL);
}

static bool conflicts(const sd_file_lock *wanted, const sd_file_lock *held, bool same_process) {
  if ((wanted->style == SD_LOCK_FLOCK) != (held->style == SD_LOCK_FLOCK)) return false;
  if (same_process && wanted->style == held->style &&
      (wanted->style == SD_LOCK_POSIX || wanted->fd == held->fd))
    return false;
  return (wanted->exclusive || held->exclusive) && wanted->first <= held->last &&
         held->first <= wanted->last;
}

// Says whether anyone in the snapshot is in the way.
static bool add_lock_holders(builder *b, sd_hang_node *node, uint64_t file) {
  size_t before = node->edges.count;
  holdings holders = holders_of(b, node, &b->lockers, file, SD_EDGE_FILE_LOCK);
  SD_EACH(holder, &holders) {
    if (!conflicts(sd_wanted_file_lock(node->thread), holder->lock, holder->home == node->home))
      continue;
    sd_hang_edge *edge = add_edge(node, holder->home, SD_EDGE_FILE_LOCK);
    edge->held = holder->descriptor;
    edge->lock = holder->lock;
  }
  return node->edges.count > before;
}

static void add_file_lock_wakers(builder *b, sd_hang_node *node) {
  const sd_descriptor *file = sd_find_descriptor(node->process, node->thread->wait.lock.fd);
  if (!file || !add_lock_holders(b, node, file->object) || file->outside)
    node->own_wakes |= SD_WAKE_OUTSIDE;
}

// A poller wakes by itself, so these edges only say whom it is waiting for.
static void add_polled(builder *b, sd_hang_node *node) {
  const sd_retry *retry = &node->thread->retry;
  sd_hang_node *child = sd_graph_process(b->graph, retry->child);
  if (retry->kind == SD_RETRY_LOCK) add_lock_holders(b, node, retry->object);
  if (retry->kind == SD_RETRY_CHILD && child) add_edge(node, child, SD_EDGE_CHILD);
  if (retry->kind == SD_RETRY_CHILD && !retry->child) add_children(b, node);
  if (retry->kind != SD_RETRY_CREATE && retry->kind != SD_RETRY_PRESENT) return;
  holdings holders = holders_of(b, node, &b->sharers, retry->object, SD_EDGE_FILE_LOCK);
  SD_EACH(holder, &holders) {
    // A poller may keep a file open to read it.
    if (holder->descriptor && (holder->home != node->home || retry->kind == SD_RETRY_CREATE))
      add_edge(node, holder->home, SD_EDGE_FILE_LOCK)->held = holder->descriptor;
  }
}

// Whoever else is opening a FIFO, or failing that the parent, is the likely partner.
static void add_fifo_openers(builder *b, sd_hang_node *node) {
  holdings openers = holders_of(b, node, &b->fifo_openers, 0, SD_EDGE_CHANNEL);
  SD_EACH(other, &openers) {
    if (other->home != node->home) add_edge(node, other->home, SD_EDGE_CHANNEL);
  }
  sd_hang_node *parent = sd_graph_process(b->graph, node->process->parent);
  if (parent && node->edges.count == 0) add_edge(node, parent, SD_EDGE_CHANNEL);
}

// With `only` 0, those who share any of the process's memory.
static void add_sharers(builder *b, sd_hang_node *node, uint64_t only, sd_hang_edge_kind kind) {
  bool known = !only;
  SD_EACH(memory, &node->process->memories) {
    if (only && memory->object != only) continue;
    known = true;
    if (memory->named) node->own_wakes |= SD_WAKE_STRANGER;
    if (memory->by_handle) {
      node->own_wakes |= SD_WAKE_SIGNAL;
      add_edge(node, b->anyone, SD_EDGE_SIGNAL)->may_open = true;
    }
    if (memory->outside) node->own_wakes |= SD_WAKE_OUTSIDE;
    holdings holders = holders_of(b, node, &b->sharers, memory->object, kind);
    SD_EACH(holder, &holders) {
      if (holder->home != node->home) add_edge(node, holder->home, kind);
    }
    if (b->unknown_holders) add_edge(node, b->anyone, SD_EDGE_SIGNAL);
  }
  if (!known) node->own_wakes |= SD_WAKE_UNSEEN;
}

static void add_owner(builder *b, sd_hang_node *node) {
  const sd_wait *wait = &node->thread->wait;
  const thread_entry *owner = SD_FIND(&b->threads, tid, wait->target);
  if (owner && (wait->memory || owner->node->home == node->home)) {
    add_edge(node, owner->node, SD_EDGE_OWNER);
  } else if (!wait->memory && node->process->forked && !sd_is_parked(wait)) {
    // The thread that forked keeps its locks, under its old id.
    if (node != node->leader) add_edge(node, node->leader, SD_EDGE_SIGNAL);
  } else if (!wait->target_gone) {
    node->own_wakes |= SD_WAKE_OUTSIDE;
  }
}

static bool has_owner(const sd_wait *wait) {
  return sd_is_futex_wait(wait->kind) && sd_is_lock_wait(wait->kind) &&
         (wait->target || wait->target_gone);
}

static void add_futex_wakers(builder *b, sd_hang_node *node) {
  const sd_wait *wait = &node->thread->wait;
  if (has_owner(wait)) {
    add_owner(b, node);
    return;
  }
  sd_hang_edge_kind kind = sd_is_ownerless(wait->kind) ? SD_EDGE_MEMORY : SD_EDGE_ANY_OWNER;
  const thread_entry *joined = SD_FIND(&b->threads, tid, wait->joined);
  bool is_named = joined && joined->node->home == node->home;
  if (is_named) add_edge(node, joined->node, SD_EDGE_OWNER);
  add_edge(node, node->home, is_named ? SD_EDGE_SIGNAL : kind);
  if (wait->memory) add_sharers(b, node, wait->memory, kind);
}

static unsigned wake_of_timeout(const builder *b, const sd_thread *thread) {
  bool recurs = thread->wakeups >= 2;
  if (thread->wait.kind == SD_WAIT_SLEEP) return recurs ? SD_WAKE_HEARTBEAT : SD_WAKE_SLEEP;
  return recurs && thread->still_s < b->stall_s ? SD_WAKE_HEARTBEAT : SD_WAKE_TIMEOUT;
}

// A thread that ran since the last look is at work, unless something else explains that.
static unsigned wake_of_having_run(const sd_hang_node *node) {
  if (node->thread->wakeups < 2) return SD_WAKE_WORK;
  // Threads that take turns with Python's global lock are each in a timed wait most of the time.
  if (node->process->burning_s > 0 && sd_is_futex_wait(node->thread->wait.kind))
    return SD_WAKE_WORK;
  if (node->own_wakes & (SD_WAKE_HEARTBEAT | SD_WAKE_TIMEOUT)) return 0;
  return node->listens ? SD_WAKE_PING : SD_WAKE_WORK;
}

static void add_wait_wakers(builder *b, sd_hang_node *node) {
  const sd_wait *wait = &node->thread->wait;
  switch (wait->kind) {
  case SD_WAIT_UNKNOWN: node->own_wakes |= SD_WAKE_OUTSIDE; break;
  case SD_WAIT_SLEEP: add_any_signal(b, node); break;
  case SD_WAIT_SIGNAL:
    // This is how a shell's `wait` waits.
    if (node->process->caught & SD_SIGNAL_BIT(SIGCHLD)) add_children(b, node);
    add_any_signal(b, node);
    break;
  case SD_WAIT_CHILD: add_child_wakers(b, node); break;
  case SD_WAIT_DESCRIPTORS: add_descriptor_wakers(b, node); break;
  case SD_WAIT_FILE_LOCK: add_file_lock_wakers(b, node); break;
  case SD_WAIT_FIFO_OPEN: add_fifo_openers(b, node); __attribute__((fallthrough));
  case SD_WAIT_IPC_OBJECT:
    node->own_wakes |= SD_WAKE_STRANGER;
    add_any_signal(b, node);
    break;
  default: add_futex_wakers(b, node);
  }
  // The C library goes back to waiting for an owner after any handler; Python may not.
  if (!has_owner(wait) || wait->kind == SD_WAIT_RLOCK) add_handlers(b, node);
  if (wait->timed) node->own_wakes |= wake_of_timeout(b, node->thread);
  if (node->thread->still_s == 0) node->own_wakes |= wake_of_having_run(node);
}

static unsigned wakes_from_device(const sd_hang_node *node) {
  const sd_thread *thread = node->thread;
  bool is_behind_thread = thread->activity == SD_BLOCKED && has_owner(&thread->wait);
  if (thread->polls_device || (thread->device_role == SD_ROLE_AWAITS_CUDA && !is_behind_thread))
    return SD_WAKE_DEVICE;
  // A kernel can write the memory on which a thread spins.
  return thread->activity == SD_SPINNING && node->process->uses_cuda ? SD_WAKE_STRANGER : 0;
}

static void add_thread_wakers(builder *b, sd_hang_node *node) {
  if (node->thread->device_role == SD_ROLE_DRIVER_IDLE) {
    node->own_wakes = node->process->awaits_callback ? SD_WAKE_DEVICE : SD_WAKE_DRIVER;
    return;
  }
  // A timer's handler may be a watchdog, which never returns to the wait.
  bool waits = node->thread->activity == SD_BLOCKED || node->thread->activity == SD_SPINNING;
  if (waits && node->process->has_timer) node->own_wakes |= SD_WAKE_TIMEOUT;
  switch (node->thread->activity) {
  case SD_RUNNING: node->own_wakes = SD_WAKE_WORK; break;
  case SD_BLOCKED: add_wait_wakers(b, node); break;
  case SD_SPINNING:
    add_edge(node, node->home, SD_EDGE_MEMORY);
    add_sharers(b, node, 0, SD_EDGE_MEMORY);
    add_handlers(b, node);
    if (node->process->kernel_signals) node->own_wakes |= SD_WAKE_STRANGER;
    break;
  case SD_STOPPED: add_any_signal(b, node); break;
  case SD_FROZEN: node->own_wakes = SD_WAKE_STRANGER; break;
  case SD_TRACED:
    node->own_wakes = node->thread->still_s > 0 ? SD_WAKE_STRANGER : SD_WAKE_WORK;
    break;
  case SD_IN_DRIVER:
  case SD_HIDDEN: node->own_wakes = SD_WAKE_UNSEEN; break;
  }
  add_polled(b, node);
  node->own_wakes |= wakes_from_device(node);
  if (node->process->doomed) node->own_wakes |= SD_WAKE_TIMEOUT;
}

void sd_graph_add_wakers(sd_graph *graph, double stall_s) {
  builder b = {.graph = graph,
               .snapshot = graph->snapshot,
               .stall_s = stall_s,
               .anyone = &graph->nodes[graph->node_count - 1]};
  build_indexes(&b);
  SD_ALL_THREADS(node, graph) add_thread_wakers(&b, node);
  free(b.readers.items);
  free(b.writers.items);
  free(b.lockers.items);
  free(b.sharers.items);
  free(b.fifo_openers.items);
  free(b.threads.items);
  free(b.children.items);
}
