// protocol.h: what our fuzz targets and the campaign that runs them say to each other.
#pragma once

// Variables that a target reads when it starts.
#define SD_FUZZ_DESCRIBE_VARIABLE "SHAKEDOWN_FUZZ_DESCRIBE" // print one line about itself and exit
#define SD_FUZZ_TRACE_VARIABLE "SHAKEDOWN_FUZZ_TRACE"       // print each step
#define SD_FUZZ_DEVICE_VARIABLE "SHAKEDOWN_FUZZ_DEVICE"     // the device to run on

// The starts of lines that a target writes to standard error.
#define SD_FUZZ_ABOUT_MARK "fuzz target: " // then: is_sequence uses_device input_bytes_max summary
#define SD_FUZZ_STEP_MARK "fuzz step: "
#define SD_FUZZ_KIND_MARK "fuzz oracle kind: "
#define SD_FUZZ_RULE_MARK "fuzz oracle rule: " // the same for every failure of one oracle
#define SD_FUZZ_SEEN_MARK "fuzz oracle seen: "
#define SD_FUZZ_UNABLE_MARK "fuzz target cannot run: "

// And those of the fault sweep's program.
#define SD_FAULT_STACK_MARK "fault made at: "   // return addresses in hex, from the program's start
#define SD_FAULT_OUTCOME_MARK "fault outcome: " // "unreached", "survived" or "refused"
