#include "runtime/rpc/client/remote.h"

static void destroy_remote(mrt_object *object) {
  mrt_remote *remote = (mrt_remote *)object;
  mrt_give_back(remote->session, &remote->loan);
  mrt_release(remote->session);
}

const mrt_type mrt_remote_type = {"remote handle", .destroy = destroy_remote};

sd_status mrt_remote_new(mrt_session *session, mrt_loan loan, mrt_remote **out, sd_error *err) {
  *out = mrt_object_new(&mrt_remote_type, sizeof **out);
  if (!*out) {
    mrt_give_back(session, &loan);
    return sd_fail(err, SD_NO_MEMORY, "out of memory for a remote handle");
  }
  (*out)->session = mrt_retain(session);
  (*out)->loan = loan;
  return SD_OK;
}

sd_status mrt_remote_check(const mrt_session *session, const mrt_remote *remote, sd_error *err) {
  if (remote && remote->session == session) return SD_OK;
  return sd_fail(err, SD_INVALID, "only what came from this session can be passed to its server");
}
