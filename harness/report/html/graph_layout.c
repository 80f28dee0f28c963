#include "report/html/graph_layout.h"

#include <inttypes.h>

#include "report/wording.h"

#define NONE SIZE_MAX

typedef struct vertex {
  const sd_picture_node *node;
  uint64_t neighbours; // a hash of them
  size_t leader;       // the first of its twins
  size_t count;        // of those that it leads
  size_t onward;       // where its first wait leads, or one on the ring
  size_t box;
  bool ring, chosen;
} vertex;

typedef struct wait_edge {
  size_t from, to;
  const sd_picture_edge *edge;
} wait_edge;

typedef struct graph {
  SD_LIST(vertex) vertices;
  SD_LIST(wait_edge) waits;
} graph;

// Looks `key` up in a JSON object that serves as a hash table, and gives it `index` if it is new.
static size_t intern(json_t *table, uint64_t key, size_t index) {
  char name[24];
  snprintf(name, sizeof name, "%" PRIx64, key);
  const json_t *known = json_object_get(table, name);
  if (!known && index != NONE) sd_json_set_integer(table, name, (int64_t)index);
  return known ? (size_t)json_integer_value(known) : index;
}

static void read_graph(const sd_picture *picture, graph *self) {
  SD_AUTO(json_t) *ids = sd_must(json_object());
  for (size_t i = 0; i < picture->nodes.count; i++) {
    const sd_picture_node *node = &picture->nodes.items[i];
    *SD_PUSH(&self->vertices) = (vertex){.node = node, .onward = NONE, .box = NONE};
    intern(ids, (uint64_t)node->id, i);
  }
  for (size_t i = 0; self->vertices.count && i < picture->edges.count; i++) {
    const sd_picture_edge *edge = &picture->edges.items[i];
    uint64_t from = intern(ids, (uint64_t)edge->from, NONE);
    uint64_t to = intern(ids, (uint64_t)edge->to, NONE);
    if (from == NONE || to == NONE) continue;
    *SD_PUSH(&self->waits) = (wait_edge){from, to, edge};
    vertex *waiter = &self->vertices.items[from], *awaited = &self->vertices.items[to];
    if (edge->ring) waiter->ring = awaited->ring = true;
    waiter->neighbours += sd_random_next(&(uint64_t){2 * to});
    awaited->neighbours += sd_random_next(&(uint64_t){2 * from + 1});
  }
}

static void merge_twins(graph *self) {
  SD_AUTO(json_t) *leaders = sd_must(json_object());
  vertex *all = self->vertices.items;
  for (size_t i = 0; i < self->vertices.count; i++) {
    uint64_t hash = all[i].neighbours + all[i].ring;
    hash = sd_hash(hash, sd_bytes_of(sd_or_empty(all[i].node->name)));
    hash = sd_hash(hash, sd_bytes_of(sd_or_empty(all[i].node->where)));
    all[i].leader = all[i].node->culprit ? i : intern(leaders, hash, i);
    all[all[i].leader].count++;
  }
  SD_EACH(each, &self->waits) {
    *each = (wait_edge){all[each->from].leader, all[each->to].leader, each->edge};
    if (all[each->from].onward == NONE || each->edge->ring) all[each->from].onward = each->to;
  }
}

typedef struct choice {
  size_t vertices[SD_BOXES_MAX];
  size_t count;
} choice;

static void choose(graph *self, size_t index, choice *chosen) {
  vertex *each = &self->vertices.items[index];
  if (each->chosen || each->leader != index || chosen->count == SD_BOXES_MAX) return;
  each->chosen = true;
  chosen->vertices[chosen->count++] = index;
}

// Spreads out from the culprit: first along the ring, then along any wait, then anywhere.
static void choose_vertices(graph *self) {
  choice chosen = {0};
  for (size_t i = 0; i < self->vertices.count; i++)
    if (self->vertices.items[i].node->culprit) choose(self, i, &chosen);
  if (!chosen.count) choose(self, 0, &chosen);
  for (int ring_only = 1; ring_only >= 0; ring_only--) {
    for (size_t at = 0; at < chosen.count; at++) {
      SD_EACH(each, &self->waits) {
        if (ring_only && !each->edge->ring) continue;
        if (each->from == chosen.vertices[at]) choose(self, each->to, &chosen);
        if (each->to == chosen.vertices[at]) choose(self, each->from, &chosen);
      }
    }
  }
  for (size_t i = 0; i < self->vertices.count; i++) choose(self, i, &chosen);
}

static void place_chain(graph *self, size_t index, sd_graph_layout *out) {
  while (index != NONE) {
    vertex *each = &self->vertices.items[index];
    if (!each->chosen || each->box != NONE) return;
    each->box = out->count;
    out->boxes[out->count++] = (sd_box){each->node, each->count, each->ring};
    out->left_out -= each->count;
    index = each->onward;
  }
}

static bool is_awaited_by_unplaced(const graph *self, size_t index) {
  SD_EACH(each, &self->waits) {
    const vertex *from = &self->vertices.items[each->from];
    if (each->to == index && from->chosen && from->box == NONE) return true;
  }
  return false;
}

// Chains start where nothing leads in. What is left is rings, and what hangs from them.
static void place_boxes(graph *self, sd_graph_layout *out) {
  for (int round = 0; round < 3; round++) {
    for (size_t i = 0; i < self->vertices.count; i++) {
      const vertex *each = &self->vertices.items[i];
      if (!each->chosen) continue;
      if (round == 0 ? !is_awaited_by_unplaced(self, i) : round == 2 || each->ring)
        place_chain(self, i, out);
    }
  }
}

static void add_arrow(const graph *self, const wait_edge *each, sd_graph_layout *out) {
  const vertex *all = self->vertices.items;
  size_t from = all[each->from].box, to = each->to, skipped = 0;
  if (from == NONE || out->boxes[from].arrow_count == SD_ARROWS_MAX) return;
  bool ring = each->edge->ring;
  for (; to != NONE && all[to].box == NONE && skipped < self->vertices.count; skipped++)
    to = all[to].onward;
  if (to == NONE || all[to].box == NONE) return;
  sd_box *box = &out->boxes[from];
  for (size_t i = 0; i < box->arrow_count; i++) {
    if (box->arrows[i].to != all[to].box) continue;
    box->arrows[i].ring |= ring;
    return;
  }
  size_t at = box->arrow_count++;
  if (at > 0 && box->arrows[at - 1].to == from + 1) {
    box->arrows[at] = box->arrows[at - 1];
    at--;
  }
  box->arrows[at] = (sd_arrow){all[to].box, each->edge->label, ring, skipped};
}

// The rows that the arrows from afar to a box pass, as bits. A box has two: its own, and its gap.
static uint64_t rows_passed(const sd_graph_layout *layout, size_t to) {
  uint64_t rows = 0;
  for (size_t from = 0; from < layout->count; from++) {
    for (size_t i = 0; i < layout->boxes[from].arrow_count; i++) {
      if (layout->boxes[from].arrows[i].to != to || to == from + 1) continue;
      size_t low = to <= from ? 2 * to : 2 * from + 1, high = to <= from ? 2 * from + 1 : 2 * to;
      for (size_t row = low; row <= high; row++) rows |= UINT64_C(1) << row;
    }
  }
  return rows;
}

static void assign_lanes(sd_graph_layout *layout) {
  uint64_t taken[SD_BOXES_MAX + 1] = {0};
  for (size_t to = layout->count; to-- > 0;) {
    uint64_t rows = rows_passed(layout, to);
    if (!rows) continue;
    size_t lane = 1;
    while (lane < SD_BOXES_MAX && (taken[lane] & rows)) lane++;
    taken[lane] |= rows;
    layout->boxes[to].lane = lane;
    if (lane > layout->lanes) layout->lanes = lane;
  }
}

void sd_lay_out_graph(const sd_picture *picture, sd_graph_layout *out) {
  graph self = {0};
  read_graph(picture, &self);
  *out = (sd_graph_layout){.left_out = self.vertices.count};
  if (self.vertices.count) {
    merge_twins(&self);
    choose_vertices(&self);
    place_boxes(&self, out);
    SD_EACH(each, &self.waits) add_arrow(&self, each, out);
    assign_lanes(out);
  }
  free(self.vertices.items);
  free(self.waits.items);
}
