/* The partial gradients of the slabs of rows, and their total in double precision. */
#pragma once
#include "scores.h"

/* A slab's gradient has one line for each class, or for each feature if X is sparse, and then the
 * biases. */
typedef struct {
    ptrdiff_t step, bias_at, size;
} gradient_layout;

static gradient_layout layout_for(const fa_weights *w) {
    bool sparse = w->form == FORM_SPARSE;
    ptrdiff_t lines = sparse ? w->n : w->k, step = sparse ? sparse_step(w->k) : line_step(w->n);
    ptrdiff_t bias_at = padded(lines * step);
    return (gradient_layout){step, bias_at, bias_at + padded(w->k)};
}

typedef struct {
    gradient_layout layout;
    ptrdiff_t slabs;
    real *recent;            /* each slab's sum over its latest rows */
    double *earlier;         /* and over the others; null if `recent` holds them all */
    const score_block *lone; /* if set, the slab holds only the biases, and this gives the rest */
} slab_gradients;

static void flush_recent(const slab_gradients *g, ptrdiff_t slab) {
    real *restrict recent = g->recent + slab * g->layout.size;
    double *restrict earlier = g->earlier + slab * g->layout.size;
    for (ptrdiff_t i = 0, size = g->layout.size; i < size; i++) {
        earlier[i] += recent[i];
        recent[i] = 0;
    }
}

INLINE bool centers_rows(const fa_loss_and_grad_args *args) {
    return args->far_center && !args->x.indptr;
}

enum { TOTAL_PIECE = 256, TOTAL_LINES = 2 * TILE_ROWS };

INLINE void add_slabs(double *restrict sum, const slab_gradients *g, ptrdiff_t at, ptrdiff_t step,
                      ptrdiff_t count) {
    for (ptrdiff_t slab = 0; slab < g->slabs; slab++, at += g->layout.size)
        if (g->earlier)
            for (ptrdiff_t i = 0; i < count; i++) sum[i] += g->earlier[at + i * step];
        else
            for (ptrdiff_t i = 0; i < count; i++) sum[i] += g->recent[at + i * step];
}

INLINE void read_doubles(double *restrict to, fa_array line) {
    ptrdiff_t count = line.cols, stride = line.col_stride;
    const char *from = line.data;
    if (line.type == FA_F32) {
        FOR_EACH_STRIDE(float, to[i] = *(const float *)(from + at);)
    } else {
        FOR_EACH_STRIDE(double, to[i] = *(const double *)(from + at);)
    }
}

/* Returns whether all of them were finite. */
INLINE bool write_doubles(fa_array line, const double *restrict from) {
    ptrdiff_t count = line.cols, stride = line.col_stride;
    char *to = line.data;
    int finite = 1;
    if (line.type == FA_F32) {
        FOR_EACH_STRIDE(float, *(float *)(to + at) = (float)from[i];
                        finite &= (float)from[i] * 0 == 0;)
    } else {
        FOR_EACH_STRIDE(double, *(double *)(to + at) = from[i]; finite &= from[i] * 0 == 0;)
    }
    return finite;
}

typedef struct {
    const slab_gradients *g;
    fa_array theta, grad;            /* without the bias, and transposed if that suits the slabs */
    ptrdiff_t line_step, entry_step; /* where the slabs keep the same entries */
    double l2;
    const double *by_line, *along_line; /* optional: their outer product is subtracted */
    double *norms;                      /* theta's squared norm, for each item */
} total_job;

static fa_status total_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const total_job job = *(const total_job *)context;
    ptrdiff_t pieces = ceil_div(job.theta.cols, TOTAL_PIECE);
    ptrdiff_t groups = ceil_div(job.theta.rows, TOTAL_LINES);
    /* Otherwise X's columns are the more to reread. */
    bool by_line = !job.g->lone || job.g->lone->rows < 2 * TOTAL_LINES;
    _Alignas(64) double sum[TOTAL_PIECE];
    _Alignas(64) real made[TOTAL_LINES * TOTAL_PIECE];
    const slab_gradients piece = {.slabs = 1, .recent = made};
    bool turns = job.entry_step > 1 && job.g->slabs == 1 && !job.g->earlier, finite = true;
    for (ptrdiff_t item = begin; item < end; item++) {
        ptrdiff_t first = (by_line ? item / pieces : item % groups) * TOTAL_LINES;
        ptrdiff_t col = (by_line ? item % pieces : item / groups) * TOTAL_PIECE;
        ptrdiff_t count = least(TOTAL_PIECE, job.theta.cols - col);
        ptrdiff_t lines = least(TOTAL_LINES, job.theta.rows - first);
        if (job.g->lone) {
            memset(made, 0, (size_t)(lines * padded(count)) * sizeof(real));
            multiply_slopes(job.g->lone, made, padded(count), first, lines, col, count);
        } else if (turns) {
            transpose(made, padded(count), job.g->recent + first + col * job.entry_step,
                      job.entry_step, count, lines, 0);
        }
        double norm = 0;
        for (ptrdiff_t line = first; line < first + lines; line++) {
            if (job.l2) {
                read_doubles(sum, cols_of(rows_of(job.theta, line, 1), col, count));
                norm += dot_doubles(sum, sum, count);
                for (ptrdiff_t i = 0; i < count; i++) sum[i] *= job.l2;
            } else {
                memset(sum, 0, (size_t)count * sizeof *sum);
            }
            if (job.g->lone || turns)
                add_slabs(sum, &piece, (line - first) * padded(count), 1, count);
            else if (job.entry_step == 1)
                add_slabs(sum, job.g, line * job.line_step + col, 1, count);
            else
                add_slabs(sum, job.g, line * job.line_step + col * job.entry_step, job.entry_step,
                          count);
            if (job.by_line)
                for (ptrdiff_t i = 0; i < count; i++)
                    sum[i] -= job.by_line[line] * job.along_line[col + i];
            finite &= write_doubles(cols_of(rows_of(job.grad, line, 1), col, count), sum);
        }
        job.norms[item] = norm;
    }
    return finite ? FA_OK : FA_NOT_FINITE;
}

/* Writes the whole gradient, and adds the penalty to the loss. */
static fa_status total_gradient(const slab_gradients *g, const fa_loss_and_grad_args *args) {
    ptrdiff_t k = args->theta.rows, n = args->theta.cols - 1;
    /* With few entries this is most of the work, and goes by theta's usual layout. */
    bool sparse = args->x.indptr, by_feature = sparse && k > TOTAL_LINES && 2 * args->x.nnz >= n;
    total_job job = {g,
                     cols_of(args->theta, 0, n),
                     cols_of(args->grad, 0, n),
                     .l2 = args->l2,
                     .line_step = sparse == by_feature ? g->layout.step : 1,
                     .entry_step = sparse == by_feature ? 1 : g->layout.step};
    if (by_feature) {
        job.theta = transposed(job.theta);
        job.grad = transposed(job.grad);
    }
    ptrdiff_t items = ceil_div(job.theta.rows, TOTAL_LINES) * ceil_div(job.theta.cols, TOTAL_PIECE);
    double *bias = fa_allocate(k + items, sizeof(double));
    if (!bias) return FA_NO_MEMORY;
    job.norms = bias + k;
    memset(bias, 0, (size_t)k * sizeof *bias);
    add_slabs(bias, g, g->layout.bias_at, 1, k);
    fa_status status =
        write_doubles(transposed(cols_of(args->grad, n, 1)), bias) ? FA_OK : FA_NOT_FINITE;
    if (args->center && !centers_rows(args)) {
        job.by_line = by_feature ? args->center : bias;
        job.along_line = by_feature ? bias : args->center;
    }
    status |=
        fa_parallel(total_task, &job, items,
                    0.1 * (double)(k * n * (g->slabs + 2 + (g->lone ? g->lone->rows / 8 : 0))) /
                        (double)most(items, 1));
    for (ptrdiff_t i = 0; i < items; i++) *args->loss += args->l2 / 2 * job.norms[i];
    fa_free(bias);
    return *args->loss == *args->loss ? status : FA_NOT_FINITE;
}
