// serving.h: what the workloads with an RPC server share.
#pragma once

#include "replay/workloads/workload.h"
#include "runtime/rpc/client/session.h"
#include "runtime/rpc/daemon.h"

// With --serve PORT a workload only serves, for `shakedown probe` to be the client.
extern const sd_option serving_options[];
// The loopback address of --serve, or one with port 0 without it.
sd_address serving_address(const sd_arguments *arguments);

// Serves in this process until a signal comes.
SD_MUST_USE sd_status serve_here(const mrt_server_options *options, sd_error *err);

// How long a healthy client waits before it calls the server dead.
#define CLIENT_PATIENCE_S 5.0

// Copies `size` patterned bytes to a tensor on `device` and back, and fails if they differ.
SD_MUST_USE sd_status copy_there_and_back(mrt_session *session, DLDevice device, size_t size,
                                          sd_deadline deadline, sd_error *err);
