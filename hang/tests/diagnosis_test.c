// The diagnosis of snapshots that are written out by hand, where each row changes one fact.
#include "hang/explain/explain.h"
#include "hang/snapshot/saved.h"
#include "testing/test.h"

// JSON with single quotes.
static sd_status load(const char *members, sd_snapshot *out, sd_error *err) {
  SD_AUTO_FREE char *text = sd_format("{'format':1,'root':1,'watched_s':9,%s}", members);
  for (char *quote = strchr(text, '\''); quote; quote = strchr(quote, '\'')) *quote = '"';
  SD_AUTO(json_t) *json = NULL;
  SD_TRY(sd_json_parse(sd_bytes_of(text), &json, err));
  return sd_snapshot_from_json(json, out, err);
}

#define BLOCKED(tid, wait)                                                                         \
  "{'tid':" #tid ",'activity':'blocked','still_s':5,'same_s':5,'wait':{" wait "}}"
#define TICKING(tid, wait)                                                                         \
  "{'tid':" #tid ",'activity':'blocked','same_s':5,'wakeups':9,'wait':{'timed':true," wait "}}"
#define PROCESS(pid, parent, more, threads)                                                        \
  "{'pid':" #pid ",'parent':" #parent ",'age_s':9," more "'threads':[" threads "]}"
#define TREE(processes) "'processes':[" processes "]"
#define MUTEX(owner) "'kind':'mutex','target':" #owner
#define CONDITION "'kind':'condition'"
#define CHILD "'kind':'child'"
#define SLEEP "'kind':'sleep'"
#define READS(fd) "'kind':'descriptors','fds':[{'fd':" #fd "}]"
#define SOCKET(fd, inode)                                                                          \
  "{'fd':" #fd ",'kind':'socket','object':'" #inode "','readable':true,'writable':true}"
#define HOLDS(descriptors) "'descriptors':[" descriptors "],"

// A driver whose first worker keeps the server's session, while it asks the tracker for another.
#define DRIVER PROCESS(1, 0, HOLDS(SOCKET(3, a1)), BLOCKED(1, READS(3)))
#define TRACKER_FDS SOCKET(3, a) "," SOCKET(4, a2) "," SOCKET(5, b2) "," SOCKET(6, c2)
#define TRACKER_WAIT "'kind':'descriptors','fds':[{'fd':3},{'fd':4},{'fd':5},{'fd':6}]"
#define TRACKER PROCESS(2, 1, HOLDS(TRACKER_FDS), BLOCKED(2, TRACKER_WAIT))
#define SERVER_FDS SOCKET(3, d) "," SOCKET(4, d2) "," SOCKET(5, b1)
#define SERVER(wait) PROCESS(3, 1, HOLDS(SERVER_FDS), BLOCKED(3, wait))
#define WORKER(thread) PROCESS(4, 1, HOLDS(SOCKET(3, d1)), thread)
#define SPARE(thread) PROCESS(5, 1, HOLDS(SOCKET(3, e) "," SOCKET(4, c1)), thread)
#define TUNER_SOCKETS                                                                              \
  ",'sockets':[{'inode':'a','listening':true},{'inode':'d','listening':true},"                     \
  "{'inode':'e','listening':true},{'inode':'a1','peer':'a2','spoke_last':true},"                   \
  "{'inode':'a2','peer':'a1','accepted_by':'a'},{'inode':'b1','peer':'b2'},"                       \
  "{'inode':'b2','peer':'b1','accepted_by':'a'},{'inode':'c1','peer':'c2'},"                       \
  "{'inode':'c2','peer':'c1','accepted_by':'a'},{'inode':'d1','peer':'d2'},"                       \
  "{'inode':'d2','peer':'d1','accepted_by':'d'}]"
#define TUNER(server, worker, spare)                                                               \
  TREE(DRIVER "," TRACKER "," SERVER(server) "," WORKER(worker) "," SPARE(spare)) TUNER_SOCKETS
#define PAUSED(tid) BLOCKED(tid, "'kind':'signal'")

typedef struct row {
  const char *name, *snapshot;
  const char *kind; // NULL if no job may be ended for it
  sd_certainty certainty;
  pid_t culprit;
  bool at_once;
} row;

static const row rows[] = {
    {"a ring beside a heartbeat",
     TREE(PROCESS(1, 0, "", BLOCKED(1, MUTEX(2)) "," BLOCKED(2, MUTEX(1)) "," TICKING(3, SLEEP))),
     "lock-cycle", SD_PROVEN, 1, true},
    {"a ring between two ticks of a timer",
     TREE(PROCESS(
         1, 0, "'has_timer':true,",
         "{'tid':1,'activity':'blocked','still_s':0.03,'wakeups':9,'wait':{" MUTEX(1) "}}"))},
    {"the owner is only waiting for a CPU",
     TREE(PROCESS(1, 0, "", BLOCKED(1, MUTEX(2)) ",{'tid':2,'still_s':60}"))},
    {"one lock of the ring is timed",
     TREE(PROCESS(1, 0, "", BLOCKED(1, MUTEX(2)) "," BLOCKED(2, MUTEX(1) ",'timed':true")))},
    {"the owner has gone", TREE(PROCESS(1, 0, "", BLOCKED(1, MUTEX(7) ",'target_gone':true"))),
     "orphaned-lock", SD_PROVEN, 1, true},
    {"the owner is outside the tree",
     TREE(PROCESS(1, 0, "", BLOCKED(1, MUTEX(7) ",'memory':'1'")))},
    {"a lone condition", TREE(PROCESS(1, 0, "", BLOCKED(1, CONDITION))), "no-waker", SD_PROVEN, 1,
     true},
    {"a condition with an alarm", TREE(PROCESS(1, 0, "'has_timer':true,", BLOCKED(1, CONDITION)))},
    {"a condition with a handler", TREE(PROCESS(1, 0, "'caught':'200',", BLOCKED(1, CONDITION))),
     "no-waker", SD_LIKELY, 1},
    {"a condition beside a thread in a driver",
     TREE(
         PROCESS(1, 0, "", BLOCKED(1, CONDITION) ",{'tid':2,'activity':'in-driver','still_s':5}"))},
    {"a stuck child of a waiting parent",
     TREE(PROCESS(1, 0, "", BLOCKED(1, CHILD)) "," PROCESS(2, 1, "", BLOCKED(2, CONDITION))),
     "no-waker", SD_PROVEN, 2, true},
    {"a stuck child of a polling parent",
     TREE(PROCESS(1, 0, "", TICKING(1, SLEEP)) "," PROCESS(2, 1, "", BLOCKED(2, CONDITION))),
     "no-waker", SD_PROVEN, 2},
    {"a child in a debugger", TREE(PROCESS(1, 0, "", BLOCKED(1, CHILD)) "," PROCESS(
                                  2, 1, "", "{'tid':2,'activity':'traced','still_s':5}"))},
    {"a suspended job", TREE(PROCESS(1, 0, "", "{'tid':1,'activity':'stopped','still_s':5}"))},
    {"a peer on another host",
     TREE(
         PROCESS(1, 0, HOLDS(SOCKET(3, a1)),
                 BLOCKED(1, READS(3)))) ",'sockets':[{'inode':'a1','tcp':true,'spoke_last':true}]"},
    {"a held session, with a spare server pinging",
     TUNER(READS(4), PAUSED(4), TICKING(5, READS(3))), "held-open", SD_LIKELY, 4},
    {"the session has a timeout", TUNER(READS(4) ",'timed':true", PAUSED(4), TICKING(5, READS(3)))},
    {"its holder is working", TUNER(READS(4), TICKING(4, SLEEP), TICKING(5, READS(3)))},
    {"the other server is cooling down",
     TUNER(READS(4), PAUSED(4), BLOCKED(5, SLEEP ",'timed':true"))},
};

static void check_verdict(const row *r, const sd_snapshot *snapshot) {
  SD_AUTO_DIAGNOSIS diagnosis = sd_diagnosis_begin(snapshot, 10);
  sd_diagnose(&diagnosis, SD_ASSUME_NO_OUTSIDER);
  if (!sd_expect_int(diagnosis.causes.count, r->kind != NULL) || !r->kind) return;
  SD_AUTO(sd_finding) *finding =
      sd_explain_cause(&diagnosis, diagnosis.causes.items, SD_LEVEL_ERROR);
  sd_expect_text(finding->kind, r->kind);
  sd_expect_int(finding->certainty, r->certainty);
  sd_expect_int(finding->culprit_pid, r->culprit);
  sd_expect_int(sd_cause_time_left(diagnosis.causes.items, &(sd_patience){10, 10, true}) <= 0,
                r->at_once);
}

SD_TEST(each_snapshot_gets_its_verdict_before_and_after_saving) {
  for (const row *r = rows; r < rows + SD_COUNT(rows); r++) {
    sd_test_row(r->name);
    SD_AUTO_SNAPSHOT snapshot = {0};
    SD_AUTO_SNAPSHOT reread = {0};
    sd_error err;
    if (!sd_expect_ok(load(r->snapshot, &snapshot, &err), &err)) continue;
    check_verdict(r, &snapshot);
    SD_AUTO(json_t) *saved = sd_snapshot_to_json(&snapshot);
    if (sd_expect_ok(sd_snapshot_from_json(saved, &reread, &err), &err)) check_verdict(r, &reread);
  }
}

SD_TEST(a_bad_snapshot_is_refused_with_the_field_at_fault) {
  static const char *const bad[][2] = {
      {TREE(PROCESS(1, 0, "", BLOCKED(1, "'kind':'nap'"))), "threads: item 0: wait: kind"},
      {TREE(PROCESS(1, 0, "", "{'tid':1,'still_s':-1}")), "still_s"},
      {TREE(PROCESS(1, 0, "", "{'tid':4294967297}")), "tid"},
      {TREE(PROCESS(1, 0, "", "")), "no threads"},
      {TREE(PROCESS(1, 0, "", PAUSED(1)) "," PROCESS(1, 0, "", PAUSED(1))), "twice"},
      {TREE(PROCESS(2, 0, "", PAUSED(2))), "root"},
      {"'processes':{}", "not an array"}};
  for (size_t i = 0; i < SD_COUNT(bad); i++) {
    sd_test_row(bad[i][1]);
    SD_AUTO_SNAPSHOT snapshot = {0};
    sd_error err;
    if (sd_expect_status(load(bad[i][0], &snapshot, &err), SD_INVALID))
      sd_expect_contains(err.message, bad[i][1]);
  }
}
