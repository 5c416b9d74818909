/* C += A B, with the lanes along the rows of B and C. */
#pragma once
#include "lookahead.h"
#include "views.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = V_REGISTERS / 8,
    MOST_TILE_VECTORS = V_REGISTERS == 32 ? 5 : TILE_VECTORS, /* with one row less */
    DEPTH_BLOCK = 256,
    ROW_CHUNK = 16 * TILE_ROWS
};

/* The rows of B and C are read, and those of C written, up to a whole number of vectors. */
typedef struct {
    real *c;
    const real *a, *b;
    ptrdiff_t rows, cols, depth;
    ptrdiff_t c_step, a_row_step, a_depth_step, b_step;
    bool b_in_panels; /* B is stored one panel after another, and b_step is the panel's width */
    bool upper;       /* what lies under the diagonal may be skipped */
    bool a_is_cold;   /* A's rows are contiguous, and come from memory */
    bool subtract;
    lookahead ahead;
} product_job;

/* Panels of even width: six vectors are 3 + 3, not 4 + 2. */
INLINE ptrdiff_t panel_width(ptrdiff_t cols) {
    ptrdiff_t vectors = ceil_div(cols, LANES);
    if (vectors <= MOST_TILE_VECTORS) return most(vectors, 1) * LANES;
    return ceil_div(vectors, ceil_div(vectors, TILE_VECTORS)) * LANES;
}

/* Likewise, ten rows are 5 + 5. */
INLINE int next_tile_rows(ptrdiff_t left, int most_rows) {
    return (int)(left >= 2 * most_rows ? most_rows : left > most_rows ? (left + 1) / 2 : left);
}

INLINE void multiply_tile(const product_job *job, real *c, const real *a, const real *b,
                          ptrdiff_t depth, lookahead *cursor, int rows, int vectors) {
    ptrdiff_t a_row_step = job->a_row_step, a_depth_step = job->a_depth_step;
    ptrdiff_t b_step = job->b_step, c_step = job->c_step;
    lookahead ahead = *cursor;
    vec sums[TILE_ROWS][MOST_TILE_VECTORS], b_row[MOST_TILE_VECTORS];
    UNROLLED (int i = 0; i < rows; i++)
        UNROLLED (int j = 0; j < vectors; j++) sums[i][j] = V_ZERO;
    if (depth >= 64)
        UNROLLED (int i = 0; i < rows; i++)
            UNROLLED (int j = 0; j < vectors; j++) __builtin_prefetch(c + i * c_step + j * LANES);
    do {
        look_ahead(&ahead);
        UNROLLED (int j = 0; j < vectors; j++) b_row[j] = v_load(b + j * LANES);
        UNROLLED (int i = 0; i < rows; i++) {
            vec factor = v_splat(a[i * a_row_step]);
            UNROLLED (int j = 0; j < vectors; j++) sums[i][j] = v_fma(factor, b_row[j], sums[i][j]);
        }
        a += a_depth_step;
        b += b_step;
    } while (--depth);
    vec sign = v_splat(job->subtract ? -1 : 1);
    UNROLLED (int i = 0; i < rows; i++)
        UNROLLED (int j = 0; j < vectors; j++) {
            real *at = c + i * c_step + j * LANES;
            v_store(at, v_fma(sign, sums[i][j], v_load(at)));
        }
    cursor->at = ahead.at;
}

typedef void (*tile_function)(const product_job *, real *, const real *, const real *, ptrdiff_t,
                              lookahead *);

#define EACH_TILE_HEIGHT(X, vectors)                                                               \
    X(1, vectors) X(2, vectors) X(3, vectors) X(4, vectors) X(5, vectors) X(6, vectors)
#if V_REGISTERS == 32
#define EACH_TILE(X)                                                                               \
    EACH_TILE_HEIGHT(X, 1)                                                                         \
    EACH_TILE_HEIGHT(X, 2)                                                                         \
    EACH_TILE_HEIGHT(X, 3) EACH_TILE_HEIGHT(X, 4) X(1, 5) X(2, 5) X(3, 5) X(4, 5) X(5, 5)
#else
#define EACH_TILE(X) EACH_TILE_HEIGHT(X, 1) EACH_TILE_HEIGHT(X, 2)
#endif

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void multiply_##rows##x##vectors(const product_job *job, real *c, const real *a,        \
                                            const real *b, ptrdiff_t depth, lookahead *cursor) {   \
        multiply_tile(job, c, a, b, depth, cursor, rows, vectors);                                 \
    }
EACH_TILE(DEFINE_TILE)

#define TILE_ENTRY(rows, vectors) [vectors - 1][rows - 1] = multiply_##rows##x##vectors,
static const tile_function multiply_tiles[MOST_TILE_VECTORS][TILE_ROWS] = {EACH_TILE(TILE_ENTRY)};

INLINE void prefetch_tile(const product_job *job, ptrdiff_t row, ptrdiff_t p) {
    for (ptrdiff_t i = row; i < row + TILE_ROWS; i++)
        for (ptrdiff_t j = p; j < p + DEPTH_BLOCK; j += 64 / REAL_SIZE)
            __builtin_prefetch((const void *)((uintptr_t)job->a +
                                              (uintptr_t)((i * job->a_row_step + j) * REAL_SIZE)),
                               0, 2);
}

/* An item is one chunk of rows by one panel. */
static fa_status multiply_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const product_job *job = context;
    ptrdiff_t width = panel_width(job->cols), panels = ceil_div(job->cols, width);
    lookahead ahead = skip_ahead(job->ahead, begin * job->depth *
                                                 ceil_div(least(job->rows, ROW_CHUNK), TILE_ROWS));
    for (ptrdiff_t item = begin; item < end; item++) {
        ptrdiff_t first_row = item / panels * ROW_CHUNK, col = item % panels * width;
        ptrdiff_t cols = least(width, job->cols - col);
        ptrdiff_t end_row = least(first_row + ROW_CHUNK, job->rows);
        if (job->upper) end_row = least(end_row, col + cols);
        const tile_function *by_height = multiply_tiles[ceil_div(cols, LANES) - 1];
        const real *panel = job->b + (job->b_in_panels ? col * job->depth : col);
        for (ptrdiff_t p = 0; p < job->depth; p += DEPTH_BLOCK)
            for (ptrdiff_t row = first_row, rows; row < end_row; row += rows) {
                rows = next_tile_rows(end_row - row, TILE_ROWS - (cols > TILE_VECTORS * LANES));
                if (job->a_is_cold)
                    prefetch_tile(job, row + rows < end_row ? row + rows : first_row,
                                  row + rows < end_row ? p : p + DEPTH_BLOCK);
                by_height[rows - 1](job, job->c + row * job->c_step + col,
                                    job->a + row * job->a_row_step + p * job->a_depth_step,
                                    panel + p * job->b_step, least(DEPTH_BLOCK, job->depth - p),
                                    &ahead);
            }
    }
    return FA_OK;
}

#define VECTOR_FMA_NS 0.15

/* How many steps the lookahead takes. */
INLINE ptrdiff_t multiply_steps(ptrdiff_t rows, ptrdiff_t cols, ptrdiff_t depth) {
    return ceil_div(rows, TILE_ROWS) * ceil_div(cols, panel_width(cols)) * depth;
}

static void multiply(product_job job) {
    ptrdiff_t width = panel_width(job.cols);
    double item_fmas = (double)(clamp(job.rows, 4, ROW_CHUNK) * width / LANES) * (double)job.depth;
    fa_parallel(multiply_task, &job, ceil_div(job.rows, ROW_CHUNK) * ceil_div(job.cols, width),
                item_fmas * VECTOR_FMA_NS);
}
