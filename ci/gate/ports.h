// ports.h: free ports for a check, so that gates on one machine keep out of each other's way.
#pragma once

#include "base/error.h"
#include "base/memory.h"

// Replaces each @PORT@ with one free port of 127.0.0.1, and each @PORT2@ with another.
SD_MUST_USE sd_status sd_fill_ports(sd_strings *words, sd_error *err);
