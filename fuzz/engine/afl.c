#include <inttypes.h>
#include <math.h>
#include <netinet/in.h>
#include <sys/shm.h>
#include <sys/socket.h>

#include "fuzz/corpus/files.h"
#include "fuzz/engine/engine.h"

enum { STATUS_BYTES_MAX = 1 << 20, BRIEF_TURN_RUNS = 100 };

static sd_status check(sd_error *err) {
  char path[PATH_MAX];
  if (sd_find_program("afl-fuzz", path, err) == SD_OK) return SD_OK;
  return sd_fail(err, SD_ABSENT, "afl-fuzz is not on PATH\n  Install the package afl++");
}

static void add_environment(const sd_conditions *conditions, sd_strings *env) {
  sd_fuzz_environment(conditions, SD_PURPOSE_FUZZ_AFL, env);
  // These let it start without any change to the system's settings.
  sd_strings_add_all(env, (const char *[]){"AFL_SKIP_CPUFREQ=1", "AFL_NO_AFFINITY=1",
                                           "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1",
                                           "AFL_ALLOW_TMP=1", "AFL_NO_UI=1", NULL});
  sd_strings_add(env, "AFL_FORKSRV_INIT_TMOUT=60000");
}

static double timeout_ms(const sd_conditions *conditions) {
  return fmax(5, ceil(conditions->input_timeout_s * 1000));
}

// It gets a copy of the corpus, since it gives up if another engine removes a file under it.
static sd_status make_inputs(const sd_turn *turn, const char *inputs, sd_error *err) {
  SD_TRY(sd_corpus_mirror(turn->corpus, inputs, err));
  return sd_corpus_add(inputs, sd_bytes_of("\n"), err); // it needs at least one
}

// It writes its files once a minute, but sends StatsD packets every second. Without a loopback
// interface the status is only less fresh.
static void listen_for_status(sd_turn *turn, sd_strings *env) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  turn->status_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (turn->status_fd < 0 || bind(turn->status_fd, (struct sockaddr *)&address, size) != 0 ||
      getsockname(turn->status_fd, (struct sockaddr *)&address, &size) != 0)
    return;
  sd_strings_add_all(env, (const char *[]){"AFL_STATSD=1", "AFL_STATSD_HOST=127.0.0.1", NULL});
  sd_strings_add(env, "AFL_STATSD_PORT=%d", ntohs(address.sin_port));
}

static sd_status start(sd_turn *turn, sd_fuzz_process *out, sd_error *err) {
  const sd_subject *subject = turn->subject;
  SD_AUTO_FREE char *inputs = sd_format("%s/in", turn->folder);
  SD_TRY(make_inputs(turn, inputs, err));
  SD_AUTO_STRINGS argv = {0};
  sd_strings_add_all(&argv, (const char *[]){"afl-fuzz", "-i", inputs, "-c", "0", NULL});
  sd_strings_add(&argv, "-o%s/out", turn->folder);
  sd_strings_add(&argv, "-t%.0f", timeout_ms(turn->conditions));
  sd_strings_add(&argv, "-s%" PRIu32, turn->seed);
  // A signal would end the input at hand too, and hide that it hangs. Its clock counts seconds.
  sd_strings_add(&argv, "-V%.0f", fmax(1, round(turn->seconds)));
  if (turn->seconds < 0.5) sd_strings_add(&argv, "-E%d", BRIEF_TURN_RUNS);
  if (subject->dictionary) sd_strings_add(&argv, "-x%s", subject->dictionary);
  if (subject->input_bytes_max) sd_strings_add(&argv, "-G%zu", subject->input_bytes_max);
  sd_strings_add_all(&argv, (const char *[]){"--", subject->programs[SD_AFL], NULL});

  SD_AUTO_STRINGS env = {0};
  add_environment(turn->conditions, &env);
  sd_strings_add(&env, "AFL_HANG_TMOUT=%.0f", timeout_ms(turn->conditions));
  sd_strings_add(&env, "AFL_NO_CRASH_README=1");
  listen_for_status(turn, &env);
  // Each turn starts afresh, so work on inputs that it has seen before is kept short.
  sd_strings_add_all(&env, (const char *[]){"AFL_FAST_CAL=1", "AFL_DISABLE_TRIM=1", NULL});
  if (!turn->is_first) sd_strings_add(&env, "AFL_CMPLOG_ONLY_NEW=1");
  sd_spawn_options options = {.argv = sd_strings_argv(&argv), .env = sd_strings_argv(&env)};
  return sd_fuzz_process_start(options, turn->conditions->memory_mb_max, out, err);
}

// Its 75 MB of System V segments would outlive a SIGKILL. Linux keeps a segment that is marked for
// removal usable until the last process detaches.
static void mark_segments_for_removal(pid_t pid) {
  struct shm_info all;
  int last = shmctl(0, SHM_INFO, (struct shmid_ds *)&all);
  for (int index = 0; index <= last; index++) {
    struct shmid_ds segment;
    int id = shmctl(index, SHM_STAT, &segment);
    if (id >= 0 && segment.shm_cpid == pid && segment.shm_nattch > 0) shmctl(id, IPC_RMID, NULL);
  }
}

// A starting input that fails is only a warning to AFL++, which names it in the line before.
static void read_line(sd_turn *turn, pid_t pid, const char *line) {
  bool hangs = strstr(line, "results in a timeout") != NULL;
  // The segments exist by then. The rest of the line differs from one version to the next.
  if (strstr(line, "fork server")) {
    mark_segments_for_removal(pid);
  } else if (strstr(line, "Attempting dry run with") && strstr(line, "orig:")) {
    const char *name = strstr(line, "orig:") + strlen("orig:");
    SD_AUTO_FREE char *tried = sd_format("%s/in/%.*s", turn->folder, (int)strcspn(name, "'"), name);
    sd_error ignored;
    sd_buffer_clear(&turn->starting_input);
    if (sd_read_file(tried, SD_FUZZ_INPUT_BYTES_MAX, &turn->starting_input, &ignored) != SD_OK)
      sd_buffer_clear(&turn->starting_input);
  } else if (hangs || strstr(line, "results in a crash")) {
    SD_AUTO_FREE char *saved = sd_format("%s/failing%s", turn->folder, hangs ? "/hangs" : "");
    sd_error ignored; // the input is still in the corpus, and the next turn meets it again
    if (sd_make_dirs(saved, &ignored) == SD_OK)
      turn->failures +=
          sd_corpus_add(saved, sd_buffer_bytes(&turn->starting_input), &ignored) == SD_OK;
  }
}

static void list_failing(const char *folder, sd_strings *out) {
  static const char *const places[] = {"failing", "out/default/crashes", "failing/hangs",
                                       "out/default/hangs"};
  for (size_t i = 0; i < SD_COUNT(places); i++) {
    SD_AUTO_FREE char *place = sd_format("%s/%s", folder, places[i]);
    sd_list_files(place, out);
  }
}

static bool is_hang(const char *path) {
  static const char folder[] = "/hangs/";
  const char *name = sd_base_name(path);
  return (size_t)(name - path) >= strlen(folder) &&
         strncmp(name - strlen(folder), folder, strlen(folder)) == 0;
}

static void raise_to(int64_t *value, const char *digits) {
  int64_t read = digits ? strtoll(digits, NULL, 10) : 0;
  if (read > *value) *value = read;
}

static const char *statistic(const char *text, const char *name) {
  const char *line = strstr(text, name);
  const char *colon = line ? strchr(line, ':') : NULL;
  return colon ? colon + 1 : NULL;
}

// Its file and its StatsD packets both have the form "name: value".
static void read_statistics(sd_turn *turn, const char *text) {
  raise_to(&turn->runs, statistic(text, "execs_done"));
  raise_to(&turn->edges, statistic(text, "edges_found"));
}

static void read_status(sd_turn *turn) {
  char packet[4096];
  for (ssize_t size; (size = recv(turn->status_fd, packet, sizeof packet - 1, MSG_DONTWAIT)) > 0;) {
    packet[size] = '\0';
    read_statistics(turn, packet);
  }
  SD_AUTO_FREE char *path = sd_format("%s/out/default/fuzzer_stats", turn->folder);
  SD_AUTO_BUFFER statistics = {0};
  sd_error ignored;
  if (sd_read_file(path, STATUS_BYTES_MAX, &statistics, &ignored) == SD_OK)
    read_statistics(turn, sd_buffer_text(&statistics));
  SD_AUTO_STRINGS failing = {0};
  list_failing(turn->folder, &failing);
  turn->failures = failing.count;
  SD_EACH(input, &failing) turn->met_hang |= is_hang(*input);
}

static sd_status collect(const char *folder, const char *corpus, sd_strings *failing,
                         sd_error *err) {
  list_failing(folder, failing);
  SD_AUTO_FREE char *queue = sd_format("%s/out/default/queue", folder);
  SD_AUTO_STRINGS grown = {0};
  sd_list_files(queue, &grown);
  SD_EACH(input, &grown) {
    if (!strstr(sd_base_name(*input), "orig:")) SD_TRY(sd_corpus_add_file(corpus, *input, err));
  }
  return SD_OK;
}

static void add_rerun_options(const sd_conditions *conditions, sd_strings *argv) {}

static sd_status prune(const sd_subject *subject, const sd_conditions *conditions, const char *from,
                       const char *to, bool by_edges_alone, sd_error *err) {
  SD_AUTO_STRINGS argv = {0};
  sd_strings_add_all(&argv, (const char *[]){"afl-cmin", "-i", from, "-o", to, "-t", NULL});
  sd_strings_add(&argv, "%.0f", timeout_ms(conditions));
  if (by_edges_alone) sd_strings_add(&argv, "-e");
  sd_strings_add_all(&argv, (const char *[]){"--", subject->programs[SD_AFL], NULL});
  SD_AUTO_STRINGS env = {0};
  add_environment(conditions, &env);
  sd_spawn_options options = {.argv = sd_strings_argv(&argv), .env = sd_strings_argv(&env)};
  return sd_fuzz_run_to_end(options, conditions->memory_mb_max, err);
}

const sd_engine sd_afl = {.name = "afl",
                          .title = "AFL++",
                          .mark = "__AFL_SHM_ID",
                          .check = check,
                          .start = start,
                          .read_line = read_line,
                          .read_status = read_status,
                          .wants_one_core = true,
                          .overlooks_exits = true,
                          .collect = collect,
                          .is_hang = is_hang,
                          .add_rerun_options = add_rerun_options,
                          .prune = prune};
