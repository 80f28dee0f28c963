#include "report/kinds.h"

#include <string.h>

const sd_kind sd_kinds[] = {
    {"stopped-peer", "The process that is awaited has been stopped.", SD_EXPLAINS_SIGNAL},
    {"orphaned-lock", "A lock's owner has exited, or was not carried over by fork.",
     SD_EXPLAINS_SIGNAL},
    {"lock-cycle", "Threads wait for each other's locks in a ring.", SD_EXPLAINS_SIGNAL},
    {"fork-lost-threads", "A forked child waits for threads that exist only in an ancestor.",
     SD_EXPLAINS_SIGNAL},
    {"held-open", "A wait cannot end because an idle process keeps a descriptor open.",
     SD_EXPLAINS_SIGNAL},
    {"no-waker", "Nothing that is left alive will signal the awaited condition or queue.",
     SD_EXPLAINS_SIGNAL},
    {"ipc-cycle", "Processes wait for each other through pipes, sockets and wait().",
     SD_EXPLAINS_SIGNAL},
    {"spin", "A thread burns CPU time or polls, and makes no progress.", SD_EXPLAINS_SIGNAL},
    {"device-wait", "A thread waits for a device that does not finish.", SD_EXPLAINS_SIGNAL},
    {"timeout", "The time limit passed, and no cause was found.", SD_EXPLAINS_SIGNAL},
    {"stall", "The program was stuck again and again until one of its own timeouts rescued it."},
    {"heap-growth", "The heap grows with every trial."},
    {"mapping-growth", "Mapped memory grows with every trial."},
    {"fd-growth", "Open descriptors pile up with every trial."},
    {"thread-growth", "Threads pile up with every trial."},
    {"process-growth", "Processes pile up with every trial."},
    {"file-growth", "Temporary files pile up with every trial."},
    {"device-growth", "Device memory or objects pile up with every trial."},
    {"memory-error", "Memory was used after it was freed, out of its bounds or before it was set.",
     SD_EXPLAINS_SIGNAL},
    {"lost-memory", "Memory was never freed, and nothing points to it."},
    {"data-race", "Two threads touch the same memory with nothing to order them."},
    {"crash", "A process died of a signal or a failed assertion.", SD_EXPLAINS_ANY_FAILURE},
    {"no-recovery", "After a fault, a healthy client or a new run no longer works."},
    {"left-behind", "After a fault the command ended, and processes of its own stayed on."},
    {"protocol-error", "A peer broke the protocol."},
    {"wrong-result", "An operation reported success, and its result is wrong."},
    {"unreleased-handle", "A remote object or a device was never given back."},
    {"missed-defect", "A detector did not catch the documented failure that was replayed."},
    {"unclean-cure", "A detector did not pass a replayed workload whose defect was cured."},
    {0},
};

const sd_kind *sd_kind_named(const char *name) {
  const sd_kind *kind = sd_kinds;
  while (kind->name && strcmp(kind->name, name) != 0) kind++;
  return kind;
}
