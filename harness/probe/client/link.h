// link.h: one TCP connection of a client that can be told to have an accident.
// Every call that waits ends with SD_INTERRUPTED on an interrupt.
#pragma once

#include "base/bytes.h"
#include "base/net.h"

// Where a client dies, in relation to one message that it sends.
typedef enum sd_death_place {
  SD_DIE_BEFORE,
  SD_DIE_IN_LENGTH,
  SD_DIE_AFTER_LENGTH,
  SD_DIE_HALF_WAY,
  SD_DIE_BEFORE_LAST_BYTE,
  SD_DIE_BEFORE_REPLY,
  SD_DIE_IN_REPLY, // with bytes unread, so the kernel resets the connection
} sd_death_place;

// "half-way through", to be followed by the message's name.
const char *sd_death_place_name(sd_death_place place);

// Zero is a healthy client.
typedef struct sd_client_fault {
  size_t fatal_message; // counted from 1 in `sent`; 0 for none
  sd_death_place place;
  size_t pieces;  // each message is written in this many, or in single bytes if it has fewer
  double pause_s; // between them
} sd_client_fault;

// Decides how long a link waits. It is asked several times a second while nothing arrives.
typedef struct sd_wait_policy {
  sd_status (*check)(void *context, sd_error *err); // a failure ends the wait
  void *context;
} sd_wait_policy;

typedef struct sd_link {
  int fd;
  double silence_max_s; // for each wait, unless there is a `wait_policy`
  sd_wait_policy wait_policy;
  sd_client_fault fault;
  size_t sent; // messages
  bool died;   // of its fault
  sd_buffer in;
} sd_link;

#define SD_LINK_CLOSED ((sd_link){.fd = -1})
// Closes the socket as a process's death would, and keeps the settings.
void sd_link_close(sd_link *link);
#define SD_AUTO_LINK SD_CLEANUP(sd_link_close) sd_link

// A refusal, or no route to the host, is SD_CLOSED.
SD_MUST_USE sd_status sd_link_connect(sd_link *link, const sd_address *address, sd_error *err);
// Sends one message. If the fault strikes, the result is SD_CLOSED with `died` set.
SD_MUST_USE sd_status sd_link_send(sd_link *link, const sd_buffer *message, sd_error *err);
// Appends at least one byte to `in`.
SD_MUST_USE sd_status sd_link_receive(sd_link *link, sd_error *err);
// Sends the end of the stream, gives the peer a moment to close in turn, and closes. Closing at
// once could reset the connection, which is another fault.
SD_MUST_USE sd_status sd_link_leave(sd_link *link, sd_error *err);
// Makes the next message the fatal one.
void sd_link_plan_death(sd_link *link, sd_death_place place);
// Keeps the receive buffer small, so that the peer's large writes cannot complete at once.
void sd_link_narrow(sd_link *link);

// The pause between two looks at something that gives no event.
#define SD_POLL_S 0.02
SD_MUST_USE sd_status sd_pause(double seconds, sd_error *err);
