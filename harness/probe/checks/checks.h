// checks.h: the checks, which catalogue.c names and orders. run.h has their contract.
#pragma once

#include "probe/access.h"
#include "probe/measurement.h"
#include "probe/verdict.h"

typedef sd_status sd_check_function(sd_probe *probe, sd_error *err);

// greetings.c
sd_check_function sd_check_silent_client, sd_check_port_check, sd_check_cut_greeting,
    sd_check_empty_key, sd_check_wrong_greeting, sd_check_second_client, sd_check_idle_client;
// deaths.c
sd_check_function sd_check_killed_upload, sd_check_unread_reply, sd_check_abandoned_stream,
    sd_check_stale_stream, sd_check_cut_between_packets, sd_check_cut_inside_packets,
    sd_check_cut_at_replies;
// transfers.c
sd_check_function sd_check_measure, sd_check_fragmented_writes, sd_check_slow_writes,
    sd_check_slow_reader, sd_check_unknown_code, sd_check_other_dialect;
// kernels.c
sd_check_function sd_check_kernel_error, sd_check_kernel_crash, sd_check_killed_in_kernel;
// timeouts.c
sd_check_function sd_check_idle_timeout, sd_check_kernel_timeout, sd_check_timeout_in_reply,
    sd_check_frozen_server, sd_check_listener_killed;
// trackers.c
sd_check_function sd_check_unused_ticket, sd_check_departed_waiters, sd_check_tracker_cuts,
    sd_check_tracker_restart, sd_check_tracker_outage;
// restarts.c
sd_check_function sd_check_server_killed, sd_check_sigterm;
// soak.c and sequences.c, which with --time hands over to search.c
sd_check_function sd_check_soak, sd_check_sequences, sd_search_sequences;

// The result of a step that the link's fault was meant to end: that death is a success.
static inline sd_status sd_as_planned(const sd_link *link, sd_status status) {
  return link->died ? SD_OK : status;
}

// The result of a step that the server is free to refuse in any way.
static inline sd_status sd_refusal_allowed(sd_status status) {
  return sd_is_peer_failure(status) || status == SD_DENIED ? SD_OK : status;
}
