#include "replay/catalogue.h"

#include "base/text.h"

#define HANG "hang", "--stall", "1"
#define LEAK "leak", "--mark", "^trial"
#define WORKLOAD "mrt-workload"

const sd_mode sd_modes[] = {
    {.id = "unreleased-args",
     .compiles = true,
     .kind = "held-open",
     .certainty = SD_LIKELY,
     .culprit = {"runner-A"},
     .source = "Apache TVM, pull request 9032",
     .mechanism = "A job keeps its remote arrays in the argument list that it was handed, and the "
                  "idle worker keeps that list. The arrays hold the connection open, so the one "
                  "device is never offered to the next worker.",
     .cure = "The job keeps device arrays in a list of its own, released on every path out.",
     .detector = {HANG}},
    {.id = "fork-thread-pool",
     .kind = "fork-lost-threads",
     .certainty = SD_PROVEN,
     .culprit = {WORKLOAD, "mrt_pool_launch"},
     .source = "Apache TVM, pull request 7166",
     .mechanism = "A forked child inherits the thread pool but not its threads. It posts tasks, "
                  "and spins until they are done.",
     .cure = "The pool notices the fork and starts new threads.",
     .detector = {HANG}},
    {.id = "worker-growth",
     .kind = "heap-growth",
     .certainty = SD_LIKELY,
     .culprit = {"builder-", "compile_with_cache"},
     .source = "Apache TVM, pull request 11074",
     .mechanism = "Build workers live for the whole run, and a cache in them grows with every "
                  "build. The memory stays reachable and the workers are killed, so a leak check "
                  "at exit sees nothing.",
     .cure = "The builder starts fresh workers for each batch. The cache stays.",
     .modelled = "Upstream never found what grew. The cache is our suspect, and the workload's own "
                 "compile function keeps it. The missing restart is upstream's.",
     .detector = {LEAK}},
    {.id = "stale-stream",
     .kind = "memory-error",
     .certainty = SD_PROVEN,
     .culprit = {WORKLOAD, "mrt_stream_current"},
     .source = "Apache TVM, pull request 8244",
     .mechanism = "Freeing a stream leaves it the thread's current one. A server that does not "
                  "fork carries it into the next client's connection.",
     .cure = "Freeing the current stream selects the default, and the end of a connection resets "
             "the device state.",
     .detector = {"memcheck"},
     .any_device = true},
    {.id = "signature-double-release",
     .kind = "memory-error",
     .certainty = SD_PROVEN,
     .culprit = {WORKLOAD, "make_guarded_block"},
     .source = "tvm-tensorir, issue 40",
     .mechanism = "The adapter from a packed call to a typed function hands over borrowed "
                  "references, and the function consumes them. The caller's own release then "
                  "destroys whatever has taken that address.",
     .cure = "A signature says which parameters are consumed, and the adapter retains those.",
     .modelled = "The report never names the mistake. We infer this one, since it gives the same "
                 "sequence of releases as the report's trace.",
     .detector = {"memcheck"}},
    {.id = "signature-dangling-closure",
     .kind = "memory-error",
     .certainty = SD_PROVEN,
     .culprit = {WORKLOAD, "predict_cost"},
     .source = "tvm-tensorir, issue 40",
     .mechanism = "Registering a closure under a signature keeps its code, but not its "
                  "environment, alive.",
     .cure = "The registered function owns a reference to its environment.",
     .detector = {"memcheck"}},
    {.id = "server-dead-after-crash",
     .kind = "no-recovery",
     .certainty = SD_LIKELY,
     .culprit = {WORKLOAD},
     .source = "Apache TVM, since pull request 17101",
     .mechanism = "When a connection's child ends abnormally, the error ends the accepting loop "
                  "but not the process. The port stays open and no handshake is answered.",
     .cure = "A child's failure is logged, and ends that connection only.",
     .detector = {"probe", "--only", "kernel-crash", "--recovery", "3", "--server"}},
    {.id = "inherited-pipe-hides-death",
     .kind = "held-open",
     .certainty = SD_PROVEN,
     .culprit = {"worker-A"},
     .source = "PyTorch, pull request 189290",
     .mechanism = "The parent learns of its pool manager's death only by end-of-file on the result "
                  "pipe, whose write end it and every worker also hold.",
     .cure = "Spare copies of the pipe are closed, and pending jobs fail when the manager dies.",
     .detector = {HANG}},
    {.id = "finalizer-self-deadlock",
     .compiles = true,
     .kind = "lock-cycle",
     .certainty = SD_PROVEN,
     .culprit = {WORKLOAD, "mrt_worker_pools_collect"},
     .source = "Apache TVM, issue 18157",
     .mechanism = "An error keeps a discarded pool alive. Its destructor runs later, inside a "
                  "locked thread start, and needs that same lock.",
     .cure = "The pool is shut down after use, which leaves its destructor nothing to do.",
     .modelled = "Upstream, Python's garbage collector happened to run inside the locked thread "
                 "start. C has none, so the switch runs the deferred releases there.",
     .detector = {HANG}},
    {.id = "tracker-lost-lease",
     .kind = "no-recovery",
     .certainty = SD_LIKELY,
     .culprit = {WORKLOAD},
     .source = "Apache TVM, commit 1418134003",
     .mechanism = "A server offers a one-use key, and offers another only after serving it. If the "
                  "client that got the key never connects, the device is never offered again.",
     .cure = "The server polls the tracker, and replaces a key that stays granted but unused.",
     .detector = {"probe", "--only", "unused-ticket", "--recovery", "3", "--key", "dev",
                  "--tracker"}},
    {.id = "zero-time-spin",
     .kind = "spin",
     .certainty = SD_SUSPECTED,
     .may_be_proven = true,
     .culprit = {WORKLOAD, "mrt_time_function"},
     .source = "Apache TVM, commit c3c7c4ccc3",
     .mechanism = "The timing loop repeats until a batch lasts long enough. Work that puts nothing "
                  "on the device reads as zero, so the batch never grows.",
     .cure = "The loop stops after a bounded number of zero readings.",
     .detector = {HANG, "--timeout", "4"}},
    {.id = "watchdog-starved",
     .kind = "no-waker",
     .certainty = SD_PROVEN,
     .culprit = {"worker-A", "wait_for_completion"},
     .source = "Apache TVM, commit 2e1666d386",
     .mechanism = "The worker's timer thread needs a runtime-wide lock to report a timeout, and "
                  "the job keeps that lock throughout a call that blocks.",
     .cure = "The lock is given up around calls that may be long.",
     .detector = {HANG}},
    {.id = "orphaned-compiler",
     .kind = "process-growth",
     .certainty = SD_LIKELY,
     .culprit = {WORKLOAD, "compile_c"},
     .source = "Helion, pull request 3341",
     .mechanism = "A build timeout signals the worker alone, and the compiler that it started "
                  "carries on.",
     .cure = "Each worker leads a process group, which always gets SIGKILL in the end.",
     .detector = {LEAK}},
    {.id = "timed-out-run-overlaps",
     .compiles = true,
     .kind = "wrong-result",
     .certainty = SD_LIKELY,
     .culprit = {.candidate = "slow"},
     .source = "TileLang, issue 2838",
     .mechanism = "On a timeout the runner stops waiting for the timing thread, but the thread "
                  "goes on. The next candidate shares the device with it.",
     .cure = "The timeout is announced at once, but no new work starts until that run has ended.",
     .detector = {"isolation"}},
    {.id = "sticky-device-error",
     .compiles = true,
     .kind = "wrong-result",
     .certainty = SD_LIKELY,
     .culprit = {.candidate = "faulting"},
     .source = "PyTorch, issue 95542; Helion, pull request 2111",
     .mechanism = "One candidate's illegal access ruins the device for the life of the process, "
                  "so every later candidate fails too.",
     .cure = "The worker is replaced after such an error, and only that candidate fails.",
     .detector = {"isolation"}},
    {.id = "module-table-leak",
     .compiles = true,
     .kind = "mapping-growth",
     .certainty = SD_LIKELY,
     .culprit = {WORKLOAD, "mrt_module_load"},
     .source = "PyTorch, pull request 184285",
     .mechanism = "Each candidate loads a device module that a cache keeps alive, until the "
                  "driver's table is full and valid candidates fail.",
     .cure = "A module is unloaded when its last user lets go; a function in use is such a user.",
     .detector = {LEAK}},
    {.id = "failed-candidate-pins-buffers",
     .kind = "heap-growth",
     .certainty = SD_LIKELY,
     .culprit = {WORKLOAD, "mrt_contest_run"},
     .source = "PyTorch, pull request 188907; Helion, commit a5497a2472",
     .mechanism = "A saved error refers to the call frame that owns the device buffers, and the "
                  "frame refers back to the error. Reference counts cannot free the ring.",
     .cure = "The error lets go of its frames once its message has been taken.",
     .modelled = "Upstream, the ring is a Python exception and its traceback. C has neither, so "
                 "mrt builds it from frame and error objects of its own.",
     .detector = {LEAK}},
    {.id = "short-send-repeats-bytes",
     .kind = "wrong-result",
     .certainty = SD_PROVEN,
     .culprit = {WORKLOAD},
     .source = "Apache TVM, commit a1c1ccafa1",
     .mechanism = "After a partial send, the outgoing buffer lowers its count but not its read "
                  "position, so it sends the same bytes again.",
     .cure = "The read position advances by what was sent.",
     .detector = {"probe", "--only", "slow-reader", "--server"}},
    {.id = "pool-reset-frees-queues",
     .kind = "memory-error",
     .certainty = SD_PROVEN,
     .culprit = {WORKLOAD, "mrt_pool_reset"},
     .source = "Apache TVM, commit 40de9ce93c",
     .mechanism = "A reset of the thread pool frees the threads' queues before it joins them, and "
                  "a slow thread still reads its queue.",
     .cure = "The threads are joined first.",
     .detector = {"memcheck"}},
};

const size_t sd_mode_count = SD_COUNT(sd_modes);

sd_status sd_mode_find(const char *id, const sd_mode **out, sd_error *err) {
  sd_nearest nearest = {.typed = id};
  for (*out = sd_modes; *out < sd_modes + sd_mode_count; ++*out) {
    if (strcmp((*out)->id, id) == 0) return SD_OK;
    sd_nearest_offer(&nearest, (*out)->id);
  }
  *out = NULL;
  return sd_fail(err, SD_INVALID,
                 "unknown failure mode '%.80s'\n  Did you mean %s? --list shows them all", id,
                 nearest.best);
}
