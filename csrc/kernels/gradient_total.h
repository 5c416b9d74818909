/* The partial gradients of the slabs of rows, and their total in double precision. */
#pragma once
#include "scores.h"

/* A slab's gradient has one line for each class, or for each feature if X is sparse, and then the
 * biases. */
typedef struct {
    ptrdiff_t lines, width, step, bias_at, size;
} gradient_layout;

static gradient_layout layout_for(const fa_weights *w) {
    bool sparse = w->form == FORM_SPARSE;
    ptrdiff_t lines = sparse ? w->n : w->k, step = sparse ? sparse_step(w->k) : line_step(w->n);
    ptrdiff_t bias_at = padded(lines * step);
    return (gradient_layout){lines, sparse ? w->k : w->n, step, bias_at, bias_at + padded(w->k)};
}

typedef struct {
    gradient_layout layout;
    ptrdiff_t slabs;
    real *recent;    /* each slab's sum over its latest rows */
    double *earlier; /* and over the others; null if `recent` holds them all */
} slab_gradients;

static void flush_recent(const slab_gradients *g, ptrdiff_t slab) {
    real *restrict recent = g->recent + slab * g->layout.size;
    double *restrict earlier = g->earlier + slab * g->layout.size;
    for (ptrdiff_t i = 0, size = g->layout.size; i < size; i++) {
        earlier[i] += recent[i];
        recent[i] = 0;
    }
}

enum { TOTAL_PIECE = 512, TOTAL_LINES = 16 };

/* Writes one row of `grad`: l2 theta plus the slabs' entries from `at`. Returns theta's squared
 * norm, or NaN if the gradient is not finite. */
static double total_piece(const slab_gradients *g, ptrdiff_t at, fa_array theta, fa_array grad,
                          double l2) {
    static const double zeros[TOTAL_PIECE];
    _Alignas(64) double sum[TOTAL_PIECE];
    ptrdiff_t count = theta.cols, stride = theta.col_stride;
    const char *from = theta.data;
    char *to = grad.data;
    double norm = 0;
    if (l2) {
        if (theta.type == FA_F32) {
            FOR_EACH_STRIDE(float, sum[i] = *(const float *)(from + at);)
        } else {
            FOR_EACH_STRIDE(double, sum[i] = *(const double *)(from + at);)
        }
        norm = dot_doubles(sum, sum, count);
        for (ptrdiff_t i = 0; i < count; i++) sum[i] *= l2;
    } else {
        memset(sum, 0, (size_t)count * sizeof *sum);
    }
    for (ptrdiff_t slab = 0; slab < g->slabs; slab++, at += g->layout.size)
        if (g->earlier)
            for (ptrdiff_t i = 0; i < count; i++) sum[i] += g->earlier[at + i];
        else
            for (ptrdiff_t i = 0; i < count; i++) sum[i] += g->recent[at + i];
    stride = grad.col_stride;
    if (grad.type == FA_F32) {
        FOR_EACH_STRIDE(float, *(float *)(to + at) = (float)sum[i];)
    } else {
        FOR_EACH_STRIDE(double, *(double *)(to + at) = sum[i];)
    }
    return norm + dot_doubles(sum, zeros, count);
}

typedef struct {
    const slab_gradients *g;
    fa_array theta, grad; /* without the bias, and with the layout's lines as rows */
    double l2;
    double *norms;
} total_job;

static fa_status total_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const total_job *job = context;
    gradient_layout layout = job->g->layout;
    ptrdiff_t pieces = ceil_div(layout.width, TOTAL_PIECE);
    for (ptrdiff_t item = begin; item < end; item++) {
        ptrdiff_t first = item / pieces * TOTAL_LINES, col = item % pieces * TOTAL_PIECE;
        ptrdiff_t count = least(TOTAL_PIECE, layout.width - col);
        double norm = 0;
        for (ptrdiff_t line = first; line < least(first + TOTAL_LINES, layout.lines); line++)
            norm += total_piece(job->g, line * layout.step + col,
                                cols_of(rows_of(job->theta, line, 1), col, count),
                                cols_of(rows_of(job->grad, line, 1), col, count), job->l2);
        job->norms[item] = norm;
    }
    return FA_OK;
}

/* Writes the whole gradient, and adds the penalty to the loss. */
static fa_status total_gradient(const slab_gradients *g, const fa_loss_and_grad_args *args,
                                double *loss) {
    ptrdiff_t k = args->theta.rows, n = args->theta.cols - 1;
    ptrdiff_t items = ceil_div(g->layout.lines, TOTAL_LINES) * ceil_div(g->layout.width, TOTAL_PIECE);
    total_job job = {g, cols_of(args->theta, 0, n), cols_of(args->grad, 0, n), args->l2,
                     fa_allocate(items, sizeof(double))};
    if (!job.norms) return FA_NO_MEMORY;
    if (args->x.indptr) {
        job.theta = transposed(job.theta);
        job.grad = transposed(job.grad);
    }
    fa_parallel(total_task, &job, items, 0.1 * (double)(k * n * (g->slabs + 2)) / (double)most(items, 1));
    double norm = 0;
    for (ptrdiff_t i = 0; i < items; i++) norm += job.norms[i];
    fa_free(job.norms);
    fa_array bias = transposed(cols_of(args->theta, n, 1)), bias_grad = transposed(cols_of(args->grad, n, 1));
    for (ptrdiff_t c = 0; c < k; c += TOTAL_PIECE) {
        ptrdiff_t count = least(TOTAL_PIECE, k - c);
        norm += total_piece(g, g->layout.bias_at + c, cols_of(bias, c, count),
                            cols_of(bias_grad, c, count), 0);
    }
    *loss += args->l2 / 2 * norm;
    return *loss == *loss ? FA_OK : FA_NOT_FINITE;
}
