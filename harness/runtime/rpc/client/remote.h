// remote.h: the local objects that stand for a server's, for the files of client/ alone.
#pragma once

#include "runtime/rpc/client/exchange.h"

// An object that holds its session, and whose last release gives the loan back.
typedef struct mrt_remote {
  mrt_object object;
  mrt_session *session;
  mrt_loan loan;
} mrt_remote;
extern const mrt_type mrt_remote_type;

// On failure the loan is given back at once.
SD_MUST_USE sd_status mrt_remote_new(mrt_session *session, mrt_loan loan, mrt_remote **out,
                                     sd_error *err);
// Fails unless `remote` is of `session`.
SD_MUST_USE sd_status mrt_remote_check(const mrt_session *session, const mrt_remote *remote,
                                       sd_error *err);

// A tensor over the memory that `described` names, which retains `owner`.
SD_MUST_USE sd_status mrt_remote_tensor(mrt_remote *owner, const mrt_wire_tensor *described,
                                        mrt_tensor **out, sd_error *err);
SD_MUST_USE sd_status mrt_remote_tensor_describe(const mrt_session *session,
                                                 const mrt_tensor *tensor, mrt_wire_value *out,
                                                 sd_error *err);
