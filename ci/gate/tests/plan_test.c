#include "ci/gate/plan.h"

#include "base/text.h"
#include "ci/gate/init.h"
#include "testing/test.h"

static const sd_option options[] = {
    {"stall", SD_OPTION_DURATION}, {"timeout", SD_OPTION_DURATION},
    {"pid", SD_OPTION_INTEGER},    {"mark", SD_OPTION_REGEX},
    {"quick", SD_OPTION_FLAG},     {"skip", SD_OPTION_TEXT, .repeatable = true},
    {"list", SD_OPTION_FLAG},      {0}};
static const sd_command hang = {"hang", .options = options, .takes_command = true},
                        leak = {"leak", .options = options, .takes_command = true},
                        run = {"run", .options = options, .takes_command = true},
                        replay = {"replay", .options = options};
static const sd_check_form forms[] = {
    {"hang", .needs = {{"command", "pid"}}}, {"leak"}, {"run"}, {"replay", "ids"}};
static const sd_gate_tool tools[] = {
    {&hang, &forms[0]}, {&leak, &forms[1]}, {&run, &forms[2]}, {&replay, &forms[3]}};

static sd_status parse(sd_bytes text, sd_plan *plan, sd_error *err) {
  return sd_plan_parse(&(sd_gate_commands){tools, SD_COUNT(tools)}, "ci/gate.yml", text, plan, err);
}

static void expect_command(const sd_gate_check *check, const char *want) {
  SD_AUTO_STRINGS argv = {0};
  SD_AUTO_BUFFER line = {0};
  sd_invocation_argv(&check->invocation, NULL, &argv);
  sd_append_command(&line, sd_strings_argv(&argv));
  sd_expect_text(sd_buffer_text(&line), want);
}

#define HEAD "format: 1\nchecks:\n  - name: a\n"

SD_TEST(a_check_becomes_its_command_line) {
  static const struct {
    const char *name, *text, *want;
  } rows[] = {
      {"list", HEAD "    hang: {command: [python3, a b], stall: 5}",
       "hang --stall=5 -- python3 'a b'"},
      {"plain string", HEAD "    hang: {command: python3  tune.py --n=3}",
       "hang -- python3 tune.py --n=3"},
      {"shell string", HEAD "    hang: {command: 'a | b'}", "hang -- /bin/sh -c 'a | b'"},
      {"variable first", HEAD "    hang: {command: N=1 a}", "hang -- /bin/sh -c 'N=1 a'"},
      {"built-in", HEAD "    hang: {command: exit 3}", "hang -- /bin/sh -c 'exit 3'"},
      {"block of one line", HEAD "    hang:\n      command: |\n        a b\n", "hang -- a b"},
      {"words keep their spelling", HEAD "    hang: {command: [a, 010, 1.50, no, '']}",
       "hang -- a 010 1.50 no ''"},
      {"BOM, CRLF, comments, quoted numbers",
       "\xef\xbb\xbf# c\r\nformat: \"1\"\r\nchecks:\r\n- name: 測定 # c\r\n  hang:\r\n"
       "    pid: '12'\r\n",
       "hang --pid=12"},
      {"flags and repeats", HEAD "    replay: {quick: Yes, skip: [x, y], ids: -z}",
       "replay --quick --skip=x --skip=y -- -z"},
      {"flag off", HEAD "    replay: {quick: false}", "replay"},
      {"no keys", "---\n" HEAD "    replay:\n...\n---\n", "replay"},
      {"merge", "x-a: &a {stall: 1, timeout: 2}\n" HEAD "    hang: {<<: *a, stall: 3, command: c}",
       "hang --stall=3 --timeout=2 -- c"},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    SD_AUTO_PLAN plan = {0};
    sd_error err;
    if (sd_expect_ok(parse(sd_bytes_of(rows[i].text), &plan, &err), &err))
      expect_command(plan.checks.items, rows[i].want);
  }
}

SD_TEST(a_mistake_names_its_line_and_cause) {
  static const struct {
    const char *text, *want;
  } rows[] = {
      {"", ":1: the gate file is empty"},
      {"checks: []", ":1: the gate file has no 'format'"},
      {"future: 1\nformat: 2", ":2: the gate file is in format 2"},
      {"format: 1\nchecks: []", ":2: there are no checks"},
      {"format: 1\ncheck: []", ":2: unknown key 'check' in the gate file\n  Did you mean 'checks'"},
      {"format: 1\nchecks:\n  name: a", ":3: checks must be a list"},
      {"format: 1\njobs: 0", ":2: jobs: '0' is not a whole number"},
      {HEAD, ":3: this check has no command"},
      {HEAD "    hnag: {}", ":4: unknown key 'hnag' in a check\n  Did you mean 'hang'"},
      {HEAD "    hang:\n      stal: 5", ":5: unknown key 'stal' in hang\n  Did you mean 'stall'"},
      {HEAD "    hang: {--timeout: 5}", "Did you mean 'timeout'"},
      {HEAD "    hang: {stall:5}", "Put a space after the colon"},
      {HEAD "    hang:\n    command: a", ":5: 'command' is a key of hang\n  Indent"},
      {HEAD "    hang: a", ":4: hang must hold keys"},
      {HEAD "    hang: {stall: 5}", ":4: hang needs either 'command' or 'pid'"},
      {HEAD "    hang: {pid: 5, command: a}", "not both"},
      {HEAD "    hang: {command: []}", ":4: the command is empty"},
      {HEAD "    hang: {command: [a, b: c]}", "quote it"},
      {HEAD "    hang: {stall: soon}", ":4: stall: "},
      {HEAD "    hang: {stall: }", ":4: stall is empty"},
      {HEAD "    leak: {mark: '('}", "not a regular expression"},
      {HEAD "    leak: {mark: \"\\d\"}", "single quotes"},
      {HEAD "    leak: {mark: !x y}", "read as a YAML tag"},
      {HEAD "    leak: {mark: \"a\\0\"}", "NUL"},
      {HEAD "    replay: {list: true}", "unknown key 'list'"},
      {HEAD "    replay: {quick: 2}", "true or false"},
      {HEAD "    replay:\n    hang:", ":5: this check has both"},
      {HEAD "    replay:\n    name: b", ":5: 'name' is given twice"},
      {HEAD "    replay:\n  - name: a\n    replay:", ":5: the check on line 3 is also named 'a'"},
      {HEAD "    replay:\n  - replay:", ":5: this check has no 'name'"},
      {HEAD "    replay:\n    env: {A=B: c}", ":5: 'A=B' cannot name a variable"},
      {"```yaml\n" HEAD, ":1: this is a Markdown fence"},
      {"format:\xc2\xa0 1\nchecks: []", ":1: the line holds a no-break space"},
      {HEAD "\treplay:", ":4: the line is indented with a tab"},
      {HEAD "    replay: {skip: caf\xe9}", "UTF-8 octet sequence\n  Save the file as UTF-8"},
      {HEAD "    replay:\n---\nformat: 1", ":6: a second document"},
      {"a: &a [*a]", ":1: no anchor &a ends before"},
      {"a: [[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]", "more than 16 deep"},
      {"a: &a [x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x,x]\nb: &b [*a,*a,*a,*a,*a,*a,*a,*a,*a,*a]\n"
       "c: &c [*b,*b,*b,*b,*b,*b,*b,*b,*b,*b]\nd: &d [*c,*c,*c,*c,*c,*c,*c,*c,*c,*c]\n"
       "e: &e [*d,*d,*d,*d,*d,*d,*d,*d,*d,*d]",
       ":5: with its aliases expanded this is over the limit"},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].want);
    SD_AUTO_PLAN plan = {0};
    sd_error err;
    if (!sd_expect_status(parse(sd_bytes_of(rows[i].text), &plan, &err), SD_INVALID)) continue;
    sd_expect_contains(err.message, "ci/gate.yml:");
    sd_expect_contains(err.message, rows[i].want);
  }
}

SD_TEST(a_check_overrides_the_settings_of_the_file) {
  SD_AUTO_PLAN plan = {0};
  sd_error err;
  sd_require_ok(parse(sd_bytes_of("budget: 1m\nenv: {A: 1, AB: 2}\n" HEAD "    replay:\n"
                                  "  - {name: b, replay: , budget: 5, env: {A: 3}, alone: true}"),
                      &plan, &err),
                &err);
  const sd_gate_check *first = &plan.checks.items[0], *second = &plan.checks.items[1];
  sd_expect_text(plan.folder, "ci/");
  sd_expect(first->budget_s == 60 && !first->alone && second->budget_s == 5 && second->alone);
  sd_require(second->env.count == 2);
  sd_expect_text(second->env.items[0], "A=3");
  sd_expect_text(second->env.items[1], "AB=2");
}

SD_TEST(the_usual_budget_leaves_room_for_the_stated_times) {
  SD_AUTO_PLAN plan = {0};
  sd_error err;
  sd_require_ok(parse(sd_bytes_of(HEAD "    hang: {pid: 1, timeout: 8h}"), &plan, &err), &err);
  sd_expect_int(plan.checks.items[0].budget_s, 8 * 3600 + SD_GATE_ALLOWANCE_S);
}

SD_TEST(init_writes_any_command_so_that_it_reads_back) {
  static const char *const command[] = {"a b",  "",
                                        "null", "no",
                                        "-x",   "a: b # c",
                                        "\"\\", "two\nlines\t",
                                        "[,]",  "é\x7f\xe2\x80\xa8",
                                        "end ", "*a",
                                        NULL};
  SD_AUTO_BUFFER text = {0};
  SD_AUTO_PLAN plan = {0};
  sd_error err;
  sd_require_ok(sd_first_gate_file(command, "^\\[t", &text, &err), &err);
  sd_require_ok(parse(sd_buffer_bytes(&text), &plan, &err), &err);
  sd_require(plan.checks.count == 1);
  const sd_invocation *growth = &plan.checks.items[0].invocation;
  sd_expect_text(growth->options.items[0], "--mark=^\\[t");
  sd_require(growth->operands.count == SD_COUNT(command) - 1);
  for (size_t i = 0; command[i]; i++) sd_expect_text(growth->operands.items[i], command[i]);
  sd_expect_status(sd_first_gate_file((const char *const[]){"\xff", NULL}, NULL, &text, &err),
                   SD_INVALID);
}
