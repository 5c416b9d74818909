/* Theta, packed for the form of product that suits its shape. The form never depends on X's layout,
 * so that never changes the bits. */
#pragma once
#include "dots.h"
#include "stage.h"
#include "walk.h"

enum {
    FORM_NARROW, /* few features: X is transposed, and its rows go across the lanes */
    FORM_DOTS,   /* few classes: the features go across the lanes */
    FORM_TURNED, /* more classes than rows, for one use: as FORM_NARROW, but with theta as it lies
                  */
    FORM_PANELS, /* many of both: the classes go across the lanes */
    FORM_SPARSE
};

struct fa_weights {
    fa_type precision;
    int form;
    ptrdiff_t k, n;
    real *bias;
    /* One line for each class in FORM_DOTS and FORM_TURNED. Otherwise one for each feature, and in
     * the two dense forms those lines are cut into panels. */
    real *lines;
    ptrdiff_t step;
};

enum { NARROW_COLS = LANES < 8 ? 16 : 32 };

static int choose_form(ptrdiff_t k, ptrdiff_t n, ptrdiff_t one_use_rows) {
    if (n <= NARROW_COLS && k <= 2 * NARROW_COLS) return FORM_NARROW;
    if (one_use_rows >= 3 * LANES && one_use_rows <= k && k >= 128 && n >= 256) return FORM_TURNED;
    /* Too few rows to pay for a transposition of theta. */
    if (one_use_rows && one_use_rows <= least(n / 4, 128)) return FORM_DOTS;
    ptrdiff_t dots_cost = k * (ceil_div(n, LANES) + 2), panels_cost = ceil_div(k, LANES) * n;
    /* A panel of one vector waits on its loads, and short rows of scores need a transposition. */
    if (k <= LANES) panels_cost += panels_cost / 2;
    if (k <= SHORT_ROW) panels_cost += 8;
    return k <= 3 * LANES && dots_cost < panels_cost ? FORM_DOTS : FORM_PANELS;
}

INLINE bool has_class_lines(int form) { return form == FORM_DOTS || form == FORM_TURNED; }

/* Short blocks of all the classes stay in the first-level cache only if neighbours lie in opposite
 * halves of its 4 kB of sets. */
INLINE ptrdiff_t class_step(ptrdiff_t k, ptrdiff_t n) {
    const ptrdiff_t sets = 4096 / REAL_SIZE, offset = (2048 + 64) / REAL_SIZE;
    bool has_short_blocks = depth_block_for(k) < sets && n > offset;
    return has_short_blocks ? ceil_div(n - offset, sets) * sets + offset : line_step(n);
}

INLINE ptrdiff_t sparse_step(ptrdiff_t k) { return 2 * k > LANES ? padded(k) : k; }

typedef struct {
    fa_weights *packed;
    fa_array w;
} pack_job;

enum { PACK_FEATURES = 256 };

static fa_status pack_features(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const pack_job *job = context;
    const fa_weights *p = job->packed;
    ptrdiff_t first = begin * PACK_FEATURES, count = least(end * PACK_FEATURES, p->n) - first;
    fa_array w = cols_of(job->w, first, count);
    if (has_class_lines(p->form)) {
        stage_in(p->lines + first, p->step, w);
        return FA_OK;
    }
    for (ptrdiff_t c = 0; c < p->k; c += p->step) {
        real *panel = p->lines + c * p->n + first * p->step;
        ptrdiff_t classes = least(p->step, p->k - c);
        stage_in(panel, p->step, transposed(rows_of(w, c, classes)));
        if (p->form != FORM_SPARSE) zero_padding(panel, p->step, count, classes);
    }
    return FA_OK;
}

static fa_weights *pack_weights(const fa_pack_args *args) {
    bool sparse = args->sparse, is_apart = args->bias.data;
    ptrdiff_t k = args->theta.rows, n = args->theta.cols - !is_apart,
              one_use_rows = args->one_use_rows;
    ptrdiff_t header = padded((ptrdiff_t)sizeof(fa_weights) / 4);
    fa_array biases = is_apart ? args->bias : cols_of(args->theta, n, 1);
    int form = sparse ? FORM_SPARSE : choose_form(k, n, one_use_rows);
    ptrdiff_t step = has_class_lines(form) ? class_step(k, n)
                     : sparse              ? sparse_step(k)
                                           : panel_width(k);
    ptrdiff_t size = has_class_lines(form) ? k * step : ceil_div(k, step) * step * n;
    fa_array w = cols_of(args->theta, 0, n), lines = sparse ? transposed(w) : w;
    bool borrows = one_use_rows && is_direct(lines) &&
                   (sparse || (has_class_lines(form) && (size > 65536 || one_use_rows <= 64)));
    real *memory = allocate_reals(header + padded(k) + (borrows ? 0 : size));
    if (!memory) return NULL;
    fa_weights *packed = (fa_weights *)memory;
    real *bias = memory + header;
    *packed = (fa_weights){REAL_TYPE,
                           form,
                           k,
                           n,
                           bias,
                           borrows ? lines.data : bias + padded(k),
                           borrows ? lines.row_stride / REAL_SIZE : step};
    read_line(bias, biases.data, biases.type, biases.row_stride, k);
    zero_padding(bias, 0, 1, k);
    if (!borrows)
        fa_parallel(pack_features, &(pack_job){packed, w}, ceil_div(n, PACK_FEATURES),
                    0.2 * PACK_FEATURES * (double)k);
    return packed;
}

static fa_status pack_kernel(const fa_pack_args *args) {
    if (args->theta.rows < 1 || args->theta.cols < !args->bias.data) return FA_BAD_ARGUMENT;
    *args->packed = pack_weights(args);
    return *args->packed ? FA_OK : FA_NO_MEMORY;
}
