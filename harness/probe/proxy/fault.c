#include "probe/proxy/fault.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "base/deadline.h"
#include "base/text.h"

static const double USUAL_RATE = 0.05, USUAL_DELAY_S = 0.1;
static const double SEEDED_DELAY_MAX_S = 0.1, SEEDED_STALL_MAX_S = 1;
enum { SEEDED_FRAGMENT_MAX = 16 };

static const struct {
  const char *name;
  int gravity; // where several faults strike one message, the gravest wins
} actions[] = {[SD_ACTION_NONE] = {"none", 0},
               [SD_CUT] = {"cut", 4},
               [SD_STALL] = {"stall", 3},
               [SD_DELAY] = {"delay", 2},
               [SD_FRAGMENT] = {"fragment", 1}};
// A seed indexes this, so a new order would change what a saved command does.
static const sd_action real_actions[] = {SD_CUT, SD_STALL, SD_DELAY, SD_FRAGMENT};

const char *sd_action_name(sd_action action) { return actions[action].name; }

static sd_status parse_number(const char *name, const char *value, uint64_t least, uint64_t *out,
                              sd_error *err) {
  char *end = NULL;
  errno = 0;
  *out = value ? strtoull(value, &end, 10) : 0;
  if (value && *value >= '0' && *value <= '9' && !*end && errno == 0 && *out >= least) return SD_OK;
  return sd_fail(err, SD_INVALID, "%s takes a whole number from %d up\n  Write %s=3, say", name,
                 (int)least, name);
}

static sd_status parse_action(sd_action action, const char *value, sd_effect *out, sd_error *err) {
  if (out->action)
    return sd_fail(err, SD_INVALID, "it has two actions\n  Give each its own --fault");
  out->action = action;
  out->seconds = action == SD_STALL ? (double)INFINITY : USUAL_DELAY_S;
  out->fragment_size = 1;
  if (!value) return SD_OK;
  if (action == SD_CUT)
    return sd_fail(err, SD_INVALID, "cut takes no value\n  Write cut,packet=3, say");
  if (action != SD_FRAGMENT) return sd_parse_duration(value, &out->seconds, err);
  uint64_t size = 0;
  SD_TRY(parse_number("fragment", value, 1, &size, err));
  out->fragment_size = size;
  return SD_OK;
}

static sd_status parse_rate(const char *value, double *rate, sd_error *err) {
  char *end = NULL;
  *rate = value ? strtod(value, &end) : 0;
  if (value && !*end && *rate > 0 && *rate <= 1) return SD_OK;
  return sd_fail(err, SD_INVALID, "rate takes a number above 0 and up to 1");
}

static sd_status parse_operation(const char *value, sd_proxy_fault *out, sd_error *err) {
  if (!value || !*value || strlen(value) >= sizeof out->operation)
    return sd_fail(err, SD_INVALID,
                   "op takes the name of a request or function\n  Write op=upload, say");
  snprintf(out->operation, sizeof out->operation, "%s", value);
  return SD_OK;
}

static sd_status parse_field(char *value, sd_proxy_fault *out, sd_error *err) {
  const char *name = strsep(&value, "=");
  const struct {
    const char *name;
    uint64_t *number;
    bool *flag;
  } fields[] = {{"packet", &out->packet},
                {"connection", &out->connection},
                {"nth", &out->nth},
                {"times", &out->times},
                {"seed", &out->seed, &out->has_seed},
                {"inside", .flag = &out->effect.inside},
                {"request", .flag = &out->strikes_side[SD_CLIENT]},
                {"reply", .flag = &out->strikes_side[SD_SERVER]}};
  if (strcmp(name, "op") == 0) return parse_operation(value, out, err);
  if (strcmp(name, "rate") == 0) return parse_rate(value, &out->rate, err);
  sd_nearest nearest = {.typed = name};
  sd_nearest_offer(&nearest, "op");
  sd_nearest_offer(&nearest, "rate");
  for (size_t i = 0; i < SD_COUNT(real_actions); i++) {
    sd_action action = real_actions[i];
    if (strcmp(name, actions[action].name) == 0)
      return parse_action(action, value, &out->effect, err);
    sd_nearest_offer(&nearest, actions[action].name);
  }
  for (size_t i = 0; i < SD_COUNT(fields); i++) {
    sd_nearest_offer(&nearest, fields[i].name);
    if (strcmp(name, fields[i].name) != 0) continue;
    if (fields[i].flag) *fields[i].flag = true;
    if (fields[i].number) return parse_number(name, value, !fields[i].flag, fields[i].number, err);
    return value ? sd_fail(err, SD_INVALID, "%s takes no value", name) : SD_OK;
  }
  return sd_fail(err, SD_INVALID,
                 "unknown word '%.80s'\n  Did you mean %s? A fault reads like cut,op=upload,inside",
                 name, nearest.best);
}

static sd_status fill_in_defaults(sd_proxy_fault *fault, sd_error *err) {
  sd_action action = fault->effect.action;
  if (!action && !fault->has_seed)
    return sd_fail(err, SD_INVALID,
                   "it has no action\n  Add cut, stall, delay, fragment or seed=N");
  if (fault->rate > 0 && !fault->has_seed) return sd_fail(err, SD_INVALID, "rate needs seed=N");
  if (fault->rate == 0) fault->rate = USUAL_RATE;
  // Striking once lets the client's next attempt succeed.
  bool strikes_once = !fault->has_seed && (action == SD_CUT || action == SD_STALL);
  if (!fault->times) fault->times = strikes_once ? 1 : UINT64_MAX;
  if (fault->strikes_side[SD_CLIENT] || fault->strikes_side[SD_SERVER]) return SD_OK;
  fault->strikes_side[SD_CLIENT] = true;
  fault->strikes_side[SD_SERVER] = fault->has_seed || action == SD_FRAGMENT;
  return SD_OK;
}

sd_status sd_proxy_fault_parse(const char *text, sd_proxy_fault *out, sd_error *err) {
  *out = (sd_proxy_fault){text};
  SD_AUTO_FREE char *copy = sd_copy_text(text);
  sd_status status = SD_OK;
  for (char *rest = copy; rest && status == SD_OK;)
    status = parse_field(strsep(&rest, ","), out, err);
  if (status == SD_OK) status = fill_in_defaults(out, err);
  return status == SD_OK ? SD_OK : sd_wrap(err, "the fault '%.80s'", text);
}

// A function goes by its whole name, or by what follows the last dot.
static bool is_operation(const char *wanted, const sd_piece *piece) {
  const char *callee = piece->request.callee, *dot = strrchr(callee, '.');
  return strcasecmp(wanted, piece->subject) == 0 || strcmp(wanted, callee) == 0 ||
         (dot && strcmp(wanted, dot + 1) == 0);
}

static bool matches(const sd_proxy_fault *fault, uint64_t connection, sd_side from,
                    const sd_piece *piece) {
  return fault->strikes_side[from] && (!fault->connection || fault->connection == connection) &&
         (!fault->packet || (piece->is_packet && fault->packet == piece->request.number)) &&
         (!*fault->operation || is_operation(fault->operation, piece));
}

static double random_fraction(uint64_t *state) {
  return (double)(sd_random_next(state) >> 11) * 0x1p-53;
}

static sd_effect seeded_effect(const sd_proxy_fault *fault, uint64_t connection, sd_side from,
                               const sd_piece *piece) {
  uint64_t state = fault->seed;
  state = sd_random_next(&state) ^ connection;
  state = sd_random_next(&state) ^ (2 * piece->request.number + from);
  if (random_fraction(&state) >= fault->rate) return (sd_effect){0};
  sd_effect effect = fault->effect;
  effect.inside |= sd_random_next(&state) & 1;
  if (effect.action) return effect;
  effect.action = real_actions[sd_random_next(&state) % SD_COUNT(real_actions)];
  effect.seconds = random_fraction(&state) *
                   (effect.action == SD_STALL ? SEEDED_STALL_MAX_S : SEEDED_DELAY_MAX_S);
  effect.fragment_size = 1 + sd_random_next(&state) % SEEDED_FRAGMENT_MAX;
  return effect;
}

sd_effect sd_proxy_faults_choose(sd_proxy_faults *faults, uint64_t connection, sd_side from,
                                 const sd_piece *piece) {
  sd_effect chosen = {0};
  sd_proxy_fault *striker = NULL;
  SD_EACH(fault, faults) {
    if (!matches(fault, connection, from, piece) || ++fault->matched < fault->nth ||
        fault->struck == fault->times)
      continue;
    sd_effect effect =
        fault->has_seed ? seeded_effect(fault, connection, from, piece) : fault->effect;
    if (actions[effect.action].gravity <= actions[chosen.action].gravity) continue;
    chosen = effect;
    striker = fault;
  }
  if (striker) striker->struck++;
  return chosen;
}
