// scheduler.h: a pool's logic, as a state machine over a host. It has no lock, thread or clock of
// its own, and never blocks. Only pool.c uses it.
#pragma once

#include "runtime/workers/job.h"

typedef struct mrt_scheduler mrt_scheduler;

// Borrows `host` until it is freed, and `options` for this call. Free *out whatever the status.
SD_MUST_USE sd_status mrt_scheduler_new(const mrt_worker_pool_options *options, mrt_host *host,
                                        mrt_scheduler **out, sd_error *err);
// Close it first if it has had a job. Accepts NULL.
void mrt_scheduler_free(mrt_scheduler *self);

// These four only take note, and leave the host alone.

// Retains `job` until it ends.
void mrt_scheduler_add(mrt_scheduler *self, mrt_job *job);
// Wants a worker in every slot; with `fresh`, one that starts after this call.
void mrt_scheduler_fill(mrt_scheduler *self, bool fresh);
// SD_NEED_MORE until every slot has been filled or that has failed.
SD_MUST_USE sd_status mrt_scheduler_filled(const mrt_scheduler *self, sd_error *err);
// Fails every job that has not ended, and wants the workers gone.
void mrt_scheduler_close(mrt_scheduler *self);

// Starts, feeds and dismisses workers, and returns how long to wait for the host's next event.
sd_deadline mrt_scheduler_advance(mrt_scheduler *self);
// Deadlines are judged only on MRT_HOST_NOTHING, when no answer is waiting to be read.
void mrt_scheduler_handle(mrt_scheduler *self, mrt_host_event event);

bool mrt_scheduler_has_workers(const mrt_scheduler *self);
