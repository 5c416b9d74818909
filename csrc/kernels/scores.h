/* The scores of one block of rows, left in cache for whatever comes next. */
#pragma once
#include "sparse.h"
#include "weights.h"

typedef struct {
    const fa_weights *w;
    const fa_features *x;
    const real *center; /* optional */
    bool for_gradient;
    ptrdiff_t most_rows;
    /* The current block. */
    ptrdiff_t first_row, rows;
    const real *lines; /* its rows, or its columns in FORM_NARROW */
    ptrdiff_t line_step;
    lookahead ahead;
    bool class_major;
    real *z;
    ptrdiff_t z_step;
    real *stage, *columns; /* the second is for FORM_TURNED */
} score_block;

enum { MOST_SCORE_ROWS = 256 };

/* Each block reads all the weights, so it may be a few times their size. */
INLINE ptrdiff_t tall_block_rows(const fa_weights *w, ptrdiff_t row_bytes, ptrdiff_t most_rows) {
    return clamp(most(8 << 20, 3 * w->k * w->n * REAL_SIZE) / row_bytes & -LANES, 16, most_rows);
}

/* As many rows as stay in the second-level cache with their scores. Many classes make the product
 * the larger cost, and then a block must be tall enough to pay for reading all the weights. */
static ptrdiff_t block_rows_for(const fa_weights *w) {
    ptrdiff_t row_bytes = ((w->form == FORM_SPARSE ? 0 : w->n) + w->k) * REAL_SIZE;
    ptrdiff_t budget = w->form == FORM_NARROW ? 32 << 10 : 256 << 10;
    ptrdiff_t rows =
        clamp(budget / row_bytes & -LANES, w->form == FORM_NARROW ? 64 : 16, MOST_SCORE_ROWS);
    if (w->form == FORM_TURNED) return tall_block_rows(w, row_bytes, 128);
    if (w->form == FORM_PANELS || w->k * w->n * REAL_SIZE > 512 << 10)
        rows = most(rows, tall_block_rows(w, row_bytes, ROW_CHUNK));
    return rows;
}

INLINE double row_cost_ns(const fa_weights *w, const fa_features *x) {
    double vectors = (double)ceil_div(w->k, LANES);
    double product = w->form != FORM_SPARSE
                         ? (double)(most(w->k, 4) * w->n) / LANES * VECTOR_FMA_NS
                         : (double)x->nnz / (double)most(x->values.rows, 1) * (0.7 + vectors / 2);
    return product + 3.0 * (double)w->k / LANES + 1;
}

static bool open_scores(score_block *b) {
    ptrdiff_t rows = b->most_rows = least(b->most_rows, b->x->values.rows), k = b->w->k;
    bool by_class = b->w->form == FORM_NARROW || has_class_lines(b->w->form),
         turns = b->w->form == FORM_TURNED;
    b->stage = NULL;
    b->columns = turns ? allocate_reals(b->w->n * padded(rows)) : NULL;
    b->z = allocate_reals(most(rows * line_step(k), by_class ? k * line_step(rows) : 0));
    return b->z && (b->columns || !turns);
}

static void close_scores(score_block *b) {
    fa_free(b->z);
    fa_free(b->stage);
    fa_free(b->columns);
}

INLINE fa_array scores_of(const score_block *b) {
    return real_view(b->z, b->rows, b->w->k, b->class_major ? 1 : b->z_step,
                     b->class_major ? b->z_step : 1);
}

/* Whether the block can be used where it lies. */
INLINE bool suits_product(const score_block *b, fa_array lines) {
    if (b->center || !is_direct(lines)) return false;
    if (!b->for_gradient) return true;
    if (b->w->form == FORM_NARROW) return true;
    /* The gradient walks down the columns, and reads whole vectors past the end of each row. */
    bool has_slack = lines.row_stride == lines.cols * REAL_SIZE &&
                     (b->x->values.rows - b->first_row - b->rows) * lines.cols >= LANES;
    bool walks_well =
        b->w->k <= TILE_ROWS || b->rows <= 8 || (lines.row_stride % 2048 && b->w->k < ROW_CHUNK);
    return walks_well && (lines.cols % LANES == 0 || has_slack);
}

static void subtract_center(const score_block *b, real *lines, fa_array shape, bool by_column) {
    for (ptrdiff_t i = 0; i < shape.rows; i++, lines += b->line_step)
        for (ptrdiff_t j = 0; j < shape.cols; j += LANES)
            v_store(lines + j, v_load(lines + j) -
                                   (by_column ? v_splat(b->center[i]) : v_load(b->center + j)));
}

static bool load_lines(score_block *b, bool by_column) {
    fa_array lines = rows_of(b->x->values, b->first_row, b->rows);
    if (by_column) lines = transposed(lines);
    if (suits_product(b, lines) && !(by_column && b->rows % LANES)) {
        b->lines = lines.data;
        b->line_step = lines.row_stride / REAL_SIZE;
        return true;
    }
    ptrdiff_t n = b->w->n, rows = b->most_rows;
    if (!b->stage)
        b->stage = allocate_reals(
            most(rows * line_step(n), b->w->form == FORM_NARROW ? n * line_step(rows) : 0));
    if (!b->stage) return false;
    b->lines = b->stage;
    b->line_step = line_step(lines.cols);
    stage_in(b->stage, b->line_step, lines);
    zero_padding(b->stage, b->line_step, lines.rows, lines.cols);
    if (b->center) subtract_center(b, b->stage, lines, by_column);
    return true;
}

/* Aims the lookahead at the next block, to cover it evenly in the steps of this one's products. */
static void aim_lookahead(score_block *b, ptrdiff_t score_steps) {
    fa_array x = b->x->values;
    ptrdiff_t k = b->w->k, n = b->w->n, next = b->first_row + b->rows;
    ptrdiff_t bytes = least(b->rows, x.rows - next) * x.row_stride, steps = score_steps;
    b->ahead.step = 0;
    if (bytes <= 0 || x.rows * x.row_stride <= 1 << 20 || x.col_stride <= 0 ||
        x.row_stride < n * x.col_stride || x.row_stride > 2 * n * x.col_stride)
        return;
    /* A block too large to wait in cache gets only the product's own, nearer prefetches. */
    if (bytes > 2 << 20) bytes = 1;
    if (b->for_gradient)
        steps +=
            b->w->form == FORM_NARROW ? dots_steps(k, n, b->rows) : multiply_steps(k, n, b->rows);
    b->ahead = (lookahead){(uintptr_t)address(x, next, 0),
                           (uintptr_t)least(ceil_div(bytes, most(steps, 1)), MOST_LOOKAHEAD_STEP)};
}

static void start_from_bias(const score_block *b) {
    ptrdiff_t k = b->w->k, lines = b->class_major ? k : b->rows,
              width = b->class_major ? b->rows : k;
    const real *bias = b->w->bias;
    real *z = b->z;
    for (ptrdiff_t i = 0, step = b->z_step; i < lines; i++, z += step)
        if (b->class_major)
            for (ptrdiff_t j = 0; j < width; j += LANES) v_store(z + j, v_splat(bias[i]));
        else
            for (ptrdiff_t j = 0; j < width; j += LANES) v_store(z + j, v_load(bias + j));
}

static void multiply_by_class(score_block *b) {
    const fa_weights *w = b->w;
    for (ptrdiff_t c = 0; c < w->k; c += w->step) {
        ptrdiff_t classes = least(w->step, w->k - c);
        multiply((product_job){.c = b->z + c * b->z_step,
                               .c_step = b->z_step,
                               .a = w->lines + c * w->n,
                               .a_row_step = 1,
                               .a_depth_step = w->step,
                               .b = b->lines,
                               .b_step = b->line_step,
                               .rows = classes,
                               .cols = b->rows,
                               .depth = w->n,
                               .ahead = b->ahead});
        b->ahead = skip_ahead(b->ahead, multiply_steps(classes, b->rows, w->n));
    }
}

static void multiply_turned(const score_block *b) {
    const fa_weights *w = b->w;
    ptrdiff_t step = padded(b->rows);
    transpose(b->columns, step, b->lines, b->line_step, b->rows, w->n, 0);
    zero_padding(b->columns, step, w->n, b->rows);
    multiply((product_job){.c = b->z,
                           .c_step = b->z_step,
                           .a = w->lines,
                           .a_row_step = w->step,
                           .a_depth_step = 1,
                           .a_is_cold = true,
                           .b = b->columns,
                           .b_step = step,
                           .rows = w->k,
                           .cols = b->rows,
                           .depth = w->n});
}

/* Adds to `sum` the gradient for some classes and features, once z holds the loss's slopes. */
INLINE void multiply_slopes(const score_block *b, real *sum, ptrdiff_t step, ptrdiff_t first_class,
                            ptrdiff_t classes, ptrdiff_t first_col, ptrdiff_t cols) {
    ptrdiff_t class_step = b->class_major ? b->z_step : 1;
    multiply((product_job){.c = sum,
                           .c_step = step,
                           .a = b->z + first_class * class_step,
                           .a_row_step = class_step,
                           .a_depth_step = b->class_major ? 1 : b->z_step,
                           .b = b->lines + first_col,
                           .b_step = b->line_step,
                           .rows = classes,
                           .cols = cols,
                           .depth = b->rows,
                           .ahead = b->ahead});
}

static fa_status compute_scores(score_block *b, ptrdiff_t first_row) {
    const fa_weights *w = b->w;
    ptrdiff_t k = w->k, n = w->n, rows = least(b->most_rows, b->x->values.rows - first_row);
    b->first_row = first_row;
    b->rows = rows;
    /* With very few rows the classes fill the lanes better. The sums are the same either way. */
    b->class_major =
        w->form == FORM_NARROW
            ? b->for_gradient || rows > LANES / 4
            : w->form == FORM_TURNED ||
                  (w->form == FORM_DOTS && rows >= least(k, k > 3 * LANES ? LANES : DOT_COLS));
    b->z_step = line_step(b->class_major ? rows : k);
    start_from_bias(b);
    if (w->form == FORM_SPARSE)
        return sparse_gather(
            &(sparse_job){*b->x, first_row, rows, k, b->z, w->lines, b->z_step, w->step, false});

    bool by_column = w->form == FORM_NARROW && b->class_major;
    if (!load_lines(b, by_column)) return FA_NO_MEMORY;
    if (w->form == FORM_TURNED) {
        multiply_turned(b);
        return FA_OK;
    }
    ptrdiff_t steps = w->form == FORM_DOTS ? dots_steps(k, rows, n)
                      : by_column          ? multiply_steps(k, rows, n)
                                           : multiply_steps(rows, k, n);
    aim_lookahead(b, steps);
    if (by_column) {
        multiply_by_class(b);
        return FA_OK;
    }
    if (w->form != FORM_DOTS)
        multiply((product_job){.c = b->z,
                               .c_step = b->z_step,
                               .a = b->lines,
                               .a_row_step = b->line_step,
                               .a_depth_step = 1,
                               .b = w->lines,
                               .b_step = w->step,
                               .b_in_panels = true,
                               .rows = rows,
                               .cols = k,
                               .depth = n,
                               .ahead = b->ahead});
    else if (b->class_major)
        dots((dots_job){b->z, w->lines, b->lines, k, rows, n, b->z_step, w->step, b->line_step,
                        b->ahead, depth_block_for(k)});
    else
        dots((dots_job){b->z, b->lines, w->lines, rows, k, n, b->z_step, b->line_step, w->step,
                        b->ahead, depth_block_for(k)});
    b->ahead = skip_ahead(b->ahead, steps);
    return FA_OK;
}
