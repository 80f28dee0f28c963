#include "report/html/graph.h"

#include "report/html/graph_layout.h"
#include "report/markup.h"
#include "report/wording.h"
#include "report/wrap.h"

enum { BOX_WIDTH = 700, BOX_HEIGHT = 44, LINE = 20, GAP = 18, LANE = 14, MARGIN = 4, HEAD = 8 };
enum { NAME_COLUMNS = 44, TEXT_COLUMNS = 88 };

typedef struct picture {
  sd_graph_layout layout;
  int left;
  int tops[SD_BOXES_MAX + 1];
  sd_buffer *out;
} picture;

static void draw_text(const picture *self, const char *style, int x, int y, const char *text) {
  SD_AUTO_FREE char *shown = sd_shorten(text, TEXT_COLUMNS);
  sd_markup(self->out, "<text class=\"%s\" x=\"%d\" y=\"%d\">%s", style, self->left + x, y, shown);
  if (strcmp(shown, text) != 0) sd_markup(self->out, "<title>%s</title>", text);
  sd_markup(self->out, "</text>");
}

static char *describe_box(const sd_box *box) {
  int pid = (int)box->node->pid, tid = (int)box->node->tid;
  char *text = sd_shorten(sd_or_empty(box->node->name), NAME_COLUMNS);
  if (pid) sd_set_text(&text, "%s%spid %d", text, *text ? ", " : "", pid);
  if (tid && tid != pid) sd_set_text(&text, "%s, thread %d", text, tid);
  if (box->count > 1) sd_set_text(&text, "%s, and %zu more like it", text, box->count - 1);
  return text;
}

// With no arrow to carry it, the wait is written below the box.
static bool ends_in_a_wait(const sd_box *box) { return !box->arrow_count && box->node->wait; }

static void draw_box(const picture *self, size_t index) {
  const sd_box *box = &self->layout.boxes[index];
  bool culprit = box->node->culprit;
  int top = self->tops[index];
  sd_markup(self->out,
            "<g class=\"node%s%s\"><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"5\"/>",
            box->ring ? " ring" : "", culprit ? " culprit" : "", self->left, top, BOX_WIDTH,
            BOX_HEIGHT);
  SD_AUTO_FREE char *name = describe_box(box);
  const char *where = sd_or_empty(box->node->where);
  if (*where) draw_text(self, "name", 12, top + 18, where);
  draw_text(self, *where ? "faint" : "name", 12, top + (*where ? 35 : 26), name);
  if (culprit) draw_text(self, "name alarm", BOX_WIDTH - 62, top + 35, "culprit");
  if (ends_in_a_wait(box)) draw_text(self, "", 46, top + BOX_HEIGHT + LINE, box->node->wait);
  sd_markup(self->out, "</g>\n");
}

// An arrow leaves the bottom of its box. It goes straight down, or round by its target's lane.
static void draw_arrow(const picture *self, size_t from, size_t index) {
  const sd_arrow *arrow = &self->layout.boxes[from].arrows[index];
  int bottom = self->tops[from] + BOX_HEIGHT, y = bottom + LINE * (int)index + 16;
  int top = self->tops[arrow->to], left = self->left;
  sd_markup(self->out, "<g class=\"edge%s%s\">", arrow->ring ? " ring" : "",
            arrow->skipped ? " skips" : "");
  if (arrow->to == from + 1) {
    sd_markup(self->out, "<path d=\"M%d %dV%d\"/><polygon points=\"%d,%d %d,%d %d,%d\"/>",
              left + 32, bottom, top - HEAD, left + 27, top - HEAD - 2, left + 37, top - HEAD - 2,
              left + 32, top - 1);
  } else {
    int lane = left - HEAD - LANE * (int)self->layout.boxes[arrow->to].lane;
    int middle = top + BOX_HEIGHT / 2;
    sd_markup(self->out, "<path d=\"M%d %dV%dH%dV%dH%d\"/><polygon points=\"%d,%d %d,%d %d,%d\"/>",
              left + 16, bottom, y, lane, middle, left - HEAD, left - HEAD - 2, middle - 5,
              left - HEAD - 2, middle + 5, left - 1, middle);
  }
  SD_AUTO_FREE char *label = sd_format("%s", sd_or_empty(arrow->label));
  if (arrow->skipped) sd_set_text(&label, "(by way of %zu more) %s", arrow->skipped, label);
  draw_text(self, arrow->ring ? "alarm" : "", 46, y + 4, label);
  sd_markup(self->out, "</g>\n");
}

void sd_draw_graph(const sd_picture *graph, sd_buffer *out) {
  picture self = {.out = out, .tops = {MARGIN}};
  sd_lay_out_graph(graph, &self.layout);
  const sd_graph_layout *layout = &self.layout;
  if (!layout->count) return;
  self.left = MARGIN + (layout->lanes ? HEAD + LANE * (int)layout->lanes : 0);
  bool has_ring = false;
  for (size_t i = 0; i < layout->count; i++) {
    size_t lines = layout->boxes[i].arrow_count + ends_in_a_wait(&layout->boxes[i]);
    self.tops[i + 1] = self.tops[i] + BOX_HEIGHT + LINE * (int)lines + GAP;
    has_ring |= layout->boxes[i].ring;
  }
  int width = self.left + BOX_WIDTH + MARGIN, height = self.tops[layout->count] - GAP / 2;
  sd_markup(out,
            "<figure class=\"graph\"><svg role=\"img\" aria-label=\"Who waits for whom\" "
            "width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\">\n",
            width, height, width, height);
  for (size_t i = 0; i < layout->count; i++) draw_box(&self, i);
  for (int ring = 0; ring <= 1; ring++) // the ring is drawn last, over lanes that it shares
    for (size_t i = 0; i < layout->count; i++)
      for (size_t arrow = 0; arrow < layout->boxes[i].arrow_count; arrow++)
        if (layout->boxes[i].arrows[arrow].ring == ring) draw_arrow(&self, i, arrow);
  sd_markup(out, "</svg><figcaption>An arrow points to what is awaited.%s",
            has_ring ? " The thick red arrows form the ring." : "");
  if (layout->left_out) sd_markup(out, " %zu more are not drawn.", layout->left_out);
  sd_markup(out, "</figcaption></figure>\n");
}
