// access.h: getting a session with the server under test, directly or through its tracker, and
// telling a wait for one's turn from a server that will never answer. These calls block.
#pragma once

#include "probe/client/tracker.h"
#include "probe/run.h"

// Opens a session that has not been connected yet or was abandoned; its fault is kept. The server
// has the check's limit to answer, not counting the time that it spends on other clients.
// SD_LIMIT if those keep it busy for longer than --wait.
SD_MUST_USE sd_status sd_probe_enter(sd_probe *probe, sd_session *session, double timeout_s,
                                     sd_error *err);
// The same while the probe itself holds the server, for a short time and whoever else waits.
SD_MUST_USE sd_status sd_probe_enter_behind_self(sd_probe *probe, sd_session *session,
                                                 sd_error *err);
// The same up to the server's welcome, with InitServer left to the caller.
SD_MUST_USE sd_status sd_probe_greet(sd_probe *probe, sd_session *session, sd_error *err);

// Waits in the same way for a ticket to the server under test. Without a tracker it is the
// server's address and key.
SD_MUST_USE sd_status sd_probe_take_ticket(sd_probe *probe, mrt_ticket *ticket, sd_error *err);
// Overwrites the link with one on which a REQUEST has been sent.
SD_MUST_USE sd_status sd_probe_request(const sd_probe *probe, sd_link *link, sd_error *err);
// Waits for the answer to a REQUEST, which may name any server that the guard allows.
SD_MUST_USE sd_status sd_probe_await_ticket(sd_probe *probe, sd_link *link, mrt_ticket *ticket,
                                            sd_error *err);
// Opens a session with a ticket, or with NULL one that has knocked. SD_DENIED if it is refused.
SD_MUST_USE sd_status sd_probe_redeem(sd_probe *probe, const mrt_ticket *ticket,
                                      sd_session *session, sd_error *err);

// A link, not yet connected, that waits for a reply as long as a working server may take.
sd_link sd_probe_link(const sd_probe *probe);
SD_MUST_USE sd_status sd_probe_summary(const sd_probe *probe, sd_queue_state *out, sd_error *err);
