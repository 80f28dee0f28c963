// peer_option.h: the --server and --tracker options, of which the probe and the proxy take one.
#pragma once

#include "base/net.h"
#include "base/options.h"

SD_MUST_USE sd_status sd_read_peer_option(const sd_arguments *arguments, sd_address *address,
                                          bool *is_tracker, sd_error *err);
