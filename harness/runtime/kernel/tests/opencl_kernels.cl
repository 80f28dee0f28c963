// The conformance suite's kernels; cpu_kernels.c has their twins.

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void scale(global float *values, float factor, int offset) {
  size_t i = get_global_id(0);
  values[i] = values[i] * factor + offset;
}

kernel void churn(global volatile float *values, long rounds) {
  if (get_global_id(0) > 0) return;
  for (long round = 0; round < rounds; round++) values[0] = values[0] * 0.5f + 1;
}
