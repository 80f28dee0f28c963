// status.h: a running campaign on standard error. A terminal gets lines that are redrawn, and a log
// gets a few lines now and then.
#pragma once

#include "fuzz/campaign/campaign.h"

// Zero to begin with.
typedef struct sd_status_display {
  int lines_drawn;
  sd_deadline next_draw;
} sd_status_display;

// Whether it is time to draw the status of a campaign that is to last `seconds`. Saying so once
// starts the next interval.
bool sd_status_is_due(sd_status_display *display, double seconds);
// Prints lines of news, and puts `status` in the place of the last one.
void sd_status_draw(sd_status_display *display, const sd_strings *news, const sd_strings *status);

// Prints the news, and the status if it is due. Takes the campaign's lock.
void sd_status_show(sd_status_display *display, sd_campaign *campaign);
// Prints the news, and takes the status off a terminal.
void sd_status_clear(sd_status_display *display, sd_campaign *campaign);
