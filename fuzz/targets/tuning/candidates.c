#include "fuzz/targets/tuning/candidates.h"

#include "fuzz/support/target.h"
#include "fuzz/targets/tuning/memory_host.h"
#include "runtime/object/module.h"
#include "runtime/object/registry.h"
#include "runtime/workers/worker.h"

static const double ages_s = 1e6;

static const struct {
  const char *words;
  mrt_outcome outcome;
} builds[] = {{"builds", MRT_PENDING},
              {"builds slowly", MRT_PENDING},
              {"does not compile", MRT_BUILD_ERROR},
              {"crashes the compiler", MRT_BUILD_ERROR},
              {"hangs the compiler", MRT_BUILD_TIMEOUT},
              {"hangs a compiler that ignores SIGTERM", MRT_BUILD_TIMEOUT}},
  runs[] = {{"runs", MRT_MEASURED},
            {"gives a wrong result", MRT_RUN_ERROR},
            {"raises an error", MRT_RUN_ERROR},
            {"lacks its entry function", MRT_BUILD_ERROR},
            {"runs a little late", MRT_RUN_TIMEOUT},
            {"never returns", MRT_RUN_TIMEOUT},
            {"crashes", MRT_RUN_ERROR},
            {"faults the device", MRT_RUN_ERROR},
            {"runs, but damages its worker", MRT_MEASURED}};

const char *describe_build(build_behaviour behaviour) { return builds[behaviour].words; }
const char *describe_run(run_behaviour behaviour) { return runs[behaviour].words; }

mrt_outcome outcome_alone(behaviours of) {
  return builds[of.build].outcome == MRT_PENDING ? runs[of.run].outcome : builds[of.build].outcome;
}

static sd_status compile(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  sd_bytes source = sd_bytes_of(mrt_value_text(call->args[0]));
  build_behaviour behaviour = (build_behaviour)(source.data[source.size - 2] - '0');
  if (behaviour == IS_REJECTED) return sd_fail(err, SD_FAILED, "syntax error");
  if (behaviour == BUILDS_SLOWLY) job_spend(CANDIDATE_TIMEOUT_S * 0.9);
  bool hangs = behaviour == HANGS_THE_COMPILER || behaviour == HANGS_A_STUBBORN_COMPILER;
  if (hangs || behaviour == CRASHES_THE_COMPILER) job_process()->has_child = true;
  if (behaviour == HANGS_A_STUBBORN_COMPILER) job_process()->child_ignores_sigterm = true;
  if (behaviour == CRASHES_THE_COMPILER) job_crash();
  if (hangs) job_spend(ages_s);
  SD_TRY(mrt_value_copy(mrt_bytes_value(source), result, err));
  // Like a real compiler, it keeps something of every build for as long as its process lives.
  return mrt_array_push(mrt_worker_store(), *result, err);
}

typedef struct memory_module {
  mrt_module module;
  run_behaviour behaviour;
  bool is_local;
} memory_module;

static sd_status affect_process(run_behaviour behaviour, sd_error *err) {
  memory_process *process = job_process();
  if (behaviour == CRASHES || (process->damaged_in_run && process->damaged_in_run < process->runs))
    job_crash();
  if (behaviour == FAULTS_THE_DEVICE) process->device_ruined = true;
  if (process->device_ruined) return sd_fail(err, SD_DEVICE, "illegal access");
  if (behaviour == DAMAGES_ITS_WORKER && !process->damaged_in_run)
    process->damaged_in_run = process->runs;
  if (behaviour == RUNS_A_LITTLE_LATE)
    job_spend(CANDIDATE_TIMEOUT_S * 0.4); // in each of three calls
  if (behaviour == NEVER_RETURNS) job_spend(ages_s);
  return SD_OK;
}

static sd_status doubling_kernel(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const memory_module *module = (memory_module *)call->environment;
  if (module->is_local) SD_TRY(affect_process(module->behaviour, err));
  if (module->behaviour == RAISES_AN_ERROR) return sd_fail(err, SD_FAILED, "unsupported layout");
  const float *from = MRT_VALUE_AS(mrt_tensor, call->args[0])->dl.data;
  float *to = MRT_VALUE_AS(mrt_tensor, call->args[2])->dl.data;
  for (int i = 0; i < 2; i++)
    to[i] = from[i] * (module->behaviour == GIVES_A_WRONG_RESULT ? 3.F : 2.F);
  return SD_OK;
}

static sd_status find_kernel(mrt_module *module, const char *name, sd_deadline deadline,
                             mrt_function **out, sd_error *err) {
  if (((memory_module *)module)->behaviour == LACKS_ITS_ENTRY) return SD_OK;
  return mrt_function_new(doubling_kernel, module, out, err);
}

static run_behaviour behaviour_in(mrt_value artifact) {
  sd_bytes bytes;
  SD_FUZZ_REQUIRE(mrt_value_bytes(artifact, &bytes) && bytes.size, "wrong-result",
                  "an artifact arrived empty");
  return (run_behaviour)(bytes.data[bytes.size - 1] - '0');
}

static sd_status make_module(run_behaviour behaviour, bool is_local, mrt_value *result,
                             sd_error *err) {
  static const mrt_type type = {.name = "module in memory", .parent = &mrt_module_type};
  memory_module *module = mrt_object_new(&type, sizeof *module);
  if (!module) return sd_fail(err, SD_NO_MEMORY, "out of memory");
  module->module.find = find_kernel;
  module->behaviour = behaviour;
  module->is_local = is_local;
  *result = mrt_object_value(module);
  return SD_OK;
}

static sd_status load(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return make_module(behaviour_in(call->args[0]), true, result, err);
}

static run_behaviour uploaded;

static sd_status upload(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  uploaded = behaviour_in(call->args[1]);
  return SD_OK;
}

static sd_status load_upload(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return make_module(uploaded, false, result, err);
}

void register_candidate_functions(void) {
  static const struct {
    const char *name;
    mrt_code *code;
  } functions[] = {{COMPILE_FUNCTION, compile},
                   {LOAD_FUNCTION, load},
                   {"tvm.rpc.server.upload", upload},
                   {"tvm.rpc.server.load_module", load_upload}};
  for (size_t i = 0; i < SD_COUNT(functions); i++) {
    sd_error err;
    MRT_AUTO mrt_function *function = NULL;
    SD_FUZZ_REQUIRE_OK(mrt_function_new(functions[i].code, NULL, &function, &err), &err);
    SD_FUZZ_REQUIRE_OK(mrt_register(functions[i].name, function, &err), &err);
  }
}

void set_candidate_arguments(mrt_runner_options *options) {
  static const int64_t shape[] = {2};
  static const float input[] = {1, 2}, doubled[] = {2, 4};
  static const mrt_argument arguments[] = {
      {{{kDLFloat, 32, 1}, 1, shape}, .data = input},
      {{{kDLFloat, 32, 1}, 1, shape}},
      {{{kDLFloat, 32, 1}, 1, shape}, .is_output = true, .expected = doubled}};
  options->arguments = arguments;
  options->argument_count = SD_COUNT(arguments);
  options->timing.number = 1;
}
