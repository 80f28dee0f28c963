// Every check. Those that servers most often survive come first, since without --start the run
// ends at the first dead server.
#include "probe/checks/checks.h"

#define CHILD_FAILURE                                                                              \
  "Let a session that ends badly cost that connection only: log it, release what it held, and "    \
  "accept the next."
#define WHOLE_PACKETS                                                                              \
  "Loop until a whole packet is read or written, advancing by what each call did."
#define GREETING_FAILURE "Treat any failure of a handshake as the end of that connection only."
#define RESET_DEVICE                                                                               \
  "At the end of a connection, free its buffers and streams, and make the default stream current."
#define ENFORCE_TIMEOUT "Enforce the timeout from outside the thread that runs the kernel."
#define KEEP_REGISTERING "Keep reconnecting to the tracker for as long as the server runs."

static const sd_check checks[] = {
    {"measure", "", "none: an ordinary measurement", sd_check_measure,
     "Make an ordinary session work first; every other check ends with one."},
    {"fragmented-writes", "", "packets arrive a few bytes at a time", sd_check_fragmented_writes,
     WHOLE_PACKETS},
    {"slow-writes", "", "the client pauses inside every packet", sd_check_slow_writes,
     WHOLE_PACKETS},
    {"slow-reader", "", "8 MiB replies are read late, through a small buffer", sd_check_slow_reader,
     WHOLE_PACKETS},
    {"kernel-error", "", "a kernel returns an error", sd_check_kernel_error,
     "Answer a failed call with an Exception, and go on with the session.", SD_NEEDS_KERNEL},
    {"second-client", "F18", "a second client comes while the first is served",
     sd_check_second_client, "Serve a waiting client when the first leaves, or close on it."},
    {"idle-client", "F8", "a client with no timeout goes idle", sd_check_idle_client,
     "Have clients pass a session timeout, or let the server evict idle ones."},
    {"port-check", "F9", "a client connects and closes at once", sd_check_port_check,
     GREETING_FAILURE},
    {"cut-greeting", "F9", "clients die inside the greeting", sd_check_cut_greeting,
     GREETING_FAILURE},
    {"wrong-greeting", "F23", "a wrong magic number, key and version", sd_check_wrong_greeting,
     "Refuse a wrong greeting, and accept the next connection."},
    {"abandoned-stream", "F4", "a client dies with a tensor and a current stream",
     sd_check_abandoned_stream, RESET_DEVICE},
    {"stale-stream", "", "a client sets and frees a stream, and dies", sd_check_stale_stream,
     RESET_DEVICE},
    {"cut-between-packets", "F3", "clients die before each packet, and inside its length",
     sd_check_cut_between_packets, CHILD_FAILURE},
    {"idle-timeout", "F16", "an idle session reaches its timeout", sd_check_idle_timeout,
     ENFORCE_TIMEOUT},
    {"kernel-timeout", "F16", "a session reaches its timeout inside a kernel",
     sd_check_kernel_timeout, ENFORCE_TIMEOUT, SD_NEEDS_KERNEL},
    {"soak", "", "hundreds of connections, two in five abandoned", sd_check_soak,
     "Release all that a connection held when it ends, however it ends."},
    {"timeout-in-reply", "F17", "a session reaches its timeout inside a large reply",
     sd_check_timeout_in_reply,
     "Send the timeout's Exception only between packets; inside one, just close."},
    {"unused-ticket", "F10", "a client takes a ticket and never connects", sd_check_unused_ticket,
     "Have the server poll the tracker, and offer a new key when one stays granted but unused.",
     SD_NEEDS_TRACKER, .polled = true},
    {"departed-waiters", "F11", "clients die while they wait at the tracker",
     sd_check_departed_waiters, "Drop a client's requests when its connection closes.",
     SD_NEEDS_TRACKER},
    {"tracker-cuts", "", "clients die inside tracker messages, or garble them",
     sd_check_tracker_cuts, "Let a broken message end that connection to the tracker only.",
     SD_NEEDS_TRACKER},
    {"tracker-restart", "F19", "the tracker is away for 1 s", sd_check_tracker_restart,
     KEEP_REGISTERING, SD_NEEDS_TRACKER | SD_NEEDS_TRACKER_COMMAND, .polled = true},
    {"frozen-server", "F15", "the server is stopped beyond a timeout, and resumed",
     sd_check_frozen_server, "Count the timeout on a clock, and go on serving after SIGCONT.",
     SD_NEEDS_PROCESSES},
    {"server-killed", "F12", "the server is killed in a session, and restarted",
     sd_check_server_killed,
     "Bind with SO_REUSEADDR, and remove the work directories of a dead server at start-up. A "
     "tracker must withdraw a server whose connection closes.",
     SD_NEEDS_PROCESSES},
    {"sigterm", "F14", "the server's command gets SIGTERM", sd_check_sigterm,
     "End every child on SIGTERM, or have children die with their parent (PR_SET_PDEATHSIG).",
     SD_NEEDS_PROCESSES},
    {"listener-killed", "F13", "only the listening process is killed", sd_check_listener_killed,
     "Have a session's process die with its parent (PR_SET_PDEATHSIG), or keep its own deadline.",
     SD_NEEDS_PROCESSES},
    {"silent-client", "F7", "a client connects and sends nothing", sd_check_silent_client,
     "Give the handshake a deadline, or take it off the thread that accepts."},
    {"killed-upload", "F1", "a client dies half-way through an upload", sd_check_killed_upload,
     CHILD_FAILURE},
    {"kernel-crash", "F6", "a kernel crashes", sd_check_kernel_crash, CHILD_FAILURE,
     SD_NEEDS_KERNEL},
    {"unread-reply", "F2", "a client dies with a reply unread", sd_check_unread_reply,
     CHILD_FAILURE},
    {"killed-in-kernel", "F5", "a client dies while its kernel runs", sd_check_killed_in_kernel,
     CHILD_FAILURE, SD_NEEDS_KERNEL},
    {"cut-inside-packets", "F1", "clients die at three places inside each packet",
     sd_check_cut_inside_packets, CHILD_FAILURE},
    {"cut-at-replies", "F2", "clients die before and during each reply", sd_check_cut_at_replies,
     CHILD_FAILURE},
    {"unknown-code", "F21", "a packet has a code that no release has", sd_check_unknown_code,
     CHILD_FAILURE},
    {"other-dialect", "F21", "a request is in the other dialect", sd_check_other_dialect,
     CHILD_FAILURE},
    {"empty-key", "F22", "a greeting has no key", sd_check_empty_key, GREETING_FAILURE},
    {"sequences", "", "generated operations and interruptions", sd_check_sequences,
     "Repeat these steps with the server under a debugger or `shakedown memcheck`.", SD_NEEDS_SEED},
    {"tracker-outage", "F20", "the tracker is away for 72 s", sd_check_tracker_outage,
     KEEP_REGISTERING, SD_NEEDS_TRACKER | SD_NEEDS_TRACKER_COMMAND | SD_NEEDS_LONG, .polled = true},
};

const sd_check *sd_check_at(size_t index) {
  return index < SD_COUNT(checks) ? &checks[index] : NULL;
}
