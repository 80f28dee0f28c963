// invocation.h: turns a check's `hang: {...}`, or the like, into a shakedown command line.
// The tools and their keys come from the table of commands, so a new one needs no change here.
#pragma once

#include "base/options.h"
#include "ci/gate/check_form.h"
#include "ci/gate/document.h"

typedef struct sd_gate_tool {
  const sd_command *command;
  const sd_check_form *form;
  // Refuses what the command itself would, beyond its option table. May be NULL.
  sd_status (*check_usage)(const sd_arguments *arguments, sd_error *err);
} sd_gate_tool;

// All of it is borrowed, and must outlive the invocations that are read with it.
typedef struct sd_gate_commands {
  const sd_gate_tool *tools;
  size_t count;
  const sd_option *common; // options of every command, or NULL
} sd_gate_commands;

typedef struct sd_invocation {
  const sd_gate_tool *tool;
  sd_strings options;   // "--time=10m"
  sd_strings operands;  // or the watched command
  char *json_path;      // where the check's own report is wanted, or NULL
  double stated_time_s; // the sum of its durations
  bool has_timeout;
} sd_invocation;

// Appends the keys that name a command.
void sd_invocation_tools(const sd_gate_commands *commands, sd_strings *out);
// Whether `key` is one of the tool's own.
bool sd_invocation_has_key(const sd_gate_commands *commands, const char *tool, const char *key);

// `section.key` is one of sd_invocation_tools. Free *out whatever the status.
SD_MUST_USE sd_status sd_invocation_read(const sd_gate_commands *commands, sd_yaml_entry section,
                                         sd_invocation *out, sd_error *err);
void sd_invocation_free(sd_invocation *invocation);

// Appends what follows `shakedown`, with `defaults`, which may be NULL, before its own options.
void sd_invocation_argv(const sd_invocation *invocation, const char *const *defaults,
                        sd_strings *out);
