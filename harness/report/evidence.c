#include "report/evidence.h"

static const sd_json_member rate_members[] = {
    {"per_trial", &sd_real_type, offsetof(sd_growth_figure, per_trial)},
    {"per_second", &sd_real_type, offsetof(sd_growth_figure, per_second)},
    {"unit", &sd_text_type, offsetof(sd_growth_figure, unit)},
    {"of", &sd_text_type, offsetof(sd_growth_figure, of)},
    {0},
};
const sd_json_type sd_growth_figure_type = SD_RECORD_TYPE(sd_growth_figure, rate_members);

static const sd_json_member plot_members[] = {
    {"name", &sd_text_type, offsetof(sd_plot, name)},
    {"place", &sd_text_type, offsetof(sd_plot, place)},
    {"kind", &sd_text_type, offsetof(sd_plot, kind)},
    {"unit", &sd_text_type, offsetof(sd_plot, unit)},
    {"trials", &sd_numbers_type, offsetof(sd_plot, trials)},
    {"seconds", &sd_numbers_type, offsetof(sd_plot, seconds)},
    {"values", &sd_numbers_type, offsetof(sd_plot, values), .always = true},
    {"warmup", &sd_real_type, offsetof(sd_plot, warmup), .always = true},
    {"pid", &sd_integer_type, offsetof(sd_plot, pid)},
    {0},
};
static const sd_json_type plot_type = SD_RECORD_TYPE(sd_plot, plot_members);
const sd_json_type sd_plots_type = SD_LIST_TYPE(&plot_type);

static const sd_json_member node_members[] = {
    {"id", &sd_integer_type, offsetof(sd_picture_node, id), .always = true},
    {"pid", &sd_integer_type, offsetof(sd_picture_node, pid)},
    {"tid", &sd_integer_type, offsetof(sd_picture_node, tid)},
    {"name", &sd_text_type, offsetof(sd_picture_node, name)},
    {"where", &sd_text_type, offsetof(sd_picture_node, where)},
    {"wait", &sd_text_type, offsetof(sd_picture_node, wait)},
    {"culprit", &sd_flag_type, offsetof(sd_picture_node, culprit), .always = true},
    {0},
};
static const sd_json_type node_type = SD_RECORD_TYPE(sd_picture_node, node_members);
static const sd_json_type nodes_type = SD_LIST_TYPE(&node_type);

static const sd_json_member edge_members[] = {
    {"from", &sd_integer_type, offsetof(sd_picture_edge, from), .always = true},
    {"to", &sd_integer_type, offsetof(sd_picture_edge, to), .always = true},
    {"label", &sd_text_type, offsetof(sd_picture_edge, label)},
    {"ring", &sd_flag_type, offsetof(sd_picture_edge, ring), .always = true},
    {0},
};
static const sd_json_type edge_type = SD_RECORD_TYPE(sd_picture_edge, edge_members);
static const sd_json_type edges_type = SD_LIST_TYPE(&edge_type);

static const sd_json_member picture_members[] = {
    {"nodes", &nodes_type, offsetof(sd_picture, nodes), .always = true},
    {"edges", &edges_type, offsetof(sd_picture, edges), .always = true},
    {0},
};
const sd_json_type sd_picture_type = SD_RECORD_TYPE(sd_picture, picture_members);

static const sd_json_member cause_members[] = {
    {"summary", &sd_text_type, offsetof(sd_cause_claim, summary)},
    {"seen", &sd_flag_type, offsetof(sd_cause_claim, seen), .always = true},
    {0},
};
const sd_json_type sd_cause_claim_type = SD_RECORD_TYPE(sd_cause_claim, cause_members);

static const sd_json_member stall_members[] = {
    {"cause", &sd_text_type, offsetof(sd_stall_count, cause)},
    {"count", &sd_integer_type, offsetof(sd_stall_count, count), .always = true},
    {"lost_s", &sd_real_type, offsetof(sd_stall_count, lost_s), .always = true},
    {0},
};
const sd_json_type sd_stall_count_type = SD_RECORD_TYPE(sd_stall_count, stall_members);

static const sd_json_member origin_members[] = {
    {"check", &sd_text_type, offsetof(sd_gate_origin, check)},
    {"file", &sd_text_type, offsetof(sd_gate_origin, file)},
    {"line", &sd_integer_type, offsetof(sd_gate_origin, line)},
    {0},
};
const sd_json_type sd_gate_origin_type = SD_RECORD_TYPE(sd_gate_origin, origin_members);

static const sd_json_member accepted_members[] = {
    {"reason", &sd_text_type, offsetof(sd_accepted, reason)},
    {0},
};
const sd_json_type sd_accepted_type = SD_RECORD_TYPE(sd_accepted, accepted_members);

static const sd_json_member curve_members[] = {
    {"target", &sd_text_type, offsetof(sd_coverage_curve, target)},
    {"engine", &sd_text_type, offsetof(sd_coverage_curve, engine)},
    {"shard", &sd_integer_type, offsetof(sd_coverage_curve, shard)},
    {"seconds", &sd_numbers_type, offsetof(sd_coverage_curve, seconds), .always = true},
    {"edges", &sd_numbers_type, offsetof(sd_coverage_curve, edges), .always = true},
    {0},
};
const sd_json_type sd_coverage_curve_type = SD_RECORD_TYPE(sd_coverage_curve, curve_members);
const sd_json_type sd_coverage_curves_type = SD_LIST_TYPE(&sd_coverage_curve_type);

static const sd_json_member outcome_members[] = {
    {"name", &sd_text_type, offsetof(sd_probe_outcome, name)},
    {"verdict", &sd_text_type, offsetof(sd_probe_outcome, verdict)},
    {"detail", &sd_text_type, offsetof(sd_probe_outcome, detail)},
    {"seconds", &sd_real_type, offsetof(sd_probe_outcome, seconds), .always = true},
    {0},
};
static const sd_json_type outcome_type = SD_RECORD_TYPE(sd_probe_outcome, outcome_members);
const sd_json_type sd_probe_outcomes_type = SD_LIST_TYPE(&outcome_type);
