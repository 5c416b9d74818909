/* The Gram matrices behind the trainer's preconditioners. */
#pragma once
#include "../training.h"
#include "multiply.h"
#include "sparse.h"
#include "stage.h"

typedef struct {
    const fa_gram_args *args;
    const real *center, *scale; /* with one more entry, which turns a 0 into the constant 1 */
    real *lines;
    ptrdiff_t step, first;
} gram_block;

static fa_status read_features(real *line, const fa_features *x, ptrdiff_t row) {
    fa_array values = x->values;
    if (!x->indptr) {
        read_line(line, address(values, row, 0), values.type, values.col_stride, values.cols);
        return FA_OK;
    }
    ptrdiff_t begin, end, col;
    memset(line, 0, (size_t)values.cols * sizeof *line);
    if (!sparse_row(x, row, &begin, &end)) return FA_BAD_INDEX;
    for (ptrdiff_t at = begin; at < end; at++) {
        if (!sparse_column(x, at, &col)) return FA_BAD_INDEX;
        line[col] += (real)sparse_value(x, at);
    }
    return FA_OK;
}

/* Fills each line with its u. Lines have room for a vector past their end. */
static fa_status expand_rows(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const gram_block *b = context;
    const fa_gram_args *args = b->args;
    fa_array x = args->x.values, factors = args->factors;
    ptrdiff_t n = x.cols, width = n + 1;
    const int64_t *rows = args->rows + b->first;
    /* Consecutive rows are staged together, which is what a column-major X needs. */
    bool in_one_piece = !args->x.indptr;
    for (ptrdiff_t i = begin + 1; i < end; i++) in_one_piece &= rows[i] == rows[i - 1] + 1;
    real *first_line = b->lines + begin * b->step;
    if (in_one_piece) stage_in(first_line, b->step, rows_of(x, rows[begin], end - begin));
    for (ptrdiff_t i = begin; i < end && !in_one_piece; i++) {
        if (i + 4 < end && !args->x.indptr && x.col_stride <= 8)
            for (ptrdiff_t at = 0; at < n * x.col_stride; at += 64)
                __builtin_prefetch(address(x, rows[i + 4], 0) + at, 0, 2);
        if (read_features(b->lines + i * b->step, &args->x, rows[i])) return FA_BAD_INDEX;
    }
    for (ptrdiff_t i = begin; i < end; i++) {
        real *line = b->lines + i * b->step;
        const double *factor = (const double *)address(factors, b->first + i, 0);
        if (args->row_centers)
            for (ptrdiff_t j = 0; j < n; j += LANES)
                v_store(line + j, v_load(line + j) - (real)args->row_centers[rows[i]]);
        /* The first copy is scaled last, because the others are made from it. */
        for (ptrdiff_t c = 1; c <= factors.cols; c++) {
            ptrdiff_t copy = c % factors.cols;
            real *to = line + copy * width;
            vec size = v_splat((real)factor[copy]);
            ptrdiff_t j = 0;
            for (; j + LANES <= n; j += LANES)
                v_store(to + j,
                        (v_load(line + j) - v_load(b->center + j)) * v_load(b->scale + j) * size);
            vec last = v_load_part(line + j, (int)(n - j), V_ZERO) - v_load(b->center + j);
            last *= v_load(b->scale + j) * size;
            if (copy || factors.cols == 1)
                v_store(to + j, last);
            else
                v_store_part(to + j, (int)(width - j), last);
        }
    }
    return FA_OK;
}

/* A lookahead over the next `count` rows, if they lie together. */
INLINE lookahead next_rows(const fa_gram_args *args, ptrdiff_t first, ptrdiff_t end,
                           ptrdiff_t count) {
    fa_array x = args->x.values;
    if (first + count > end || args->x.indptr || x.row_stride != x.cols * x.col_stride ||
        x.row_stride <= 0 || args->rows[first + count - 1] - args->rows[first] >= 2 * count)
        return (lookahead){0};
    ptrdiff_t steps = multiply_steps(args->out.rows, args->out.rows, count) / 2 + 1;
    ptrdiff_t bytes = (args->rows[first + count - 1] - args->rows[first]) * x.row_stride;
    return (lookahead){(uintptr_t)address(x, args->rows[first], 0),
                       (uintptr_t)clamp(ceil_div(bytes, steps), 0, MOST_LOOKAHEAD_STEP)};
}

static fa_status gram_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    gram_block b = *(const gram_block *)context;
    const fa_gram_args *args = b.args;
    ptrdiff_t size = args->out.rows;
    ptrdiff_t height = size * REAL_SIZE > 4096 || size < 64 ? DEPTH_BLOCK : DEPTH_BLOCK / 2;
    b.step = line_step(size + LANES - 1);
    b.lines = allocate_reals(height * b.step);
    fa_status status = b.lines ? FA_OK : FA_NO_MEMORY;
    for (ptrdiff_t group = begin; group < end; group++)
        for (b.first = args->groups[group]; b.first < args->groups[group + 1] && !status;
             b.first += height) {
            ptrdiff_t rows = least(height, args->groups[group + 1] - b.first);
            status = fa_parallel(expand_rows, &b, rows, 0.2 * (double)size);
            if (!status)
                multiply((product_job){
                    .c = batch_of(args->out, group).data,
                    .c_step = args->out.row_stride / REAL_SIZE,
                    .a = b.lines,
                    .a_row_step = 1,
                    .a_depth_step = b.step,
                    .b = b.lines,
                    .b_step = b.step,
                    .rows = size,
                    .cols = size,
                    .depth = rows,
                    .upper = true,
                    .ahead = next_rows(args, b.first + rows, args->groups[group + 1], rows)});
        }
    fa_free(b.lines);
    return status;
}

static fa_status gram_kernel(const fa_gram_args *args) {
    ptrdiff_t n = args->x.values.cols, step = padded(n + 1), groups = args->out.batches;
    real *center = allocate_reals(2 * step);
    if (!center) return FA_NO_MEMORY;
    real *scale = center + step;
    for (ptrdiff_t j = 0; j < step; j++) {
        center[j] = j < n ? (real)args->center[j] : -1;
        scale[j] = j < n ? (real)args->scale[j] : j == n;
    }
    double row_ns =
        (double)args->out.rows * (double)args->out.rows / LANES / 2 * VECTOR_FMA_NS + 10;
    fa_status status =
        fa_parallel(gram_task, &(gram_block){.args = args, .center = center, .scale = scale},
                    groups, row_ns * (double)args->groups[groups] / (double)groups);
    fa_free(center);
    return status;
}
