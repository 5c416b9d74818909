/* C += A B', with the lanes along the shared depth. It wastes no lanes when A has few rows. */
#pragma once
#include "multiply.h"

enum {
    DOT_ROWS = V_REGISTERS == 32 ? 6 : 3,
    DOT_COLS = LANES < 4 ? LANES : 4,
    DOT_CHUNK = 2 * DOT_ROWS
};

/* The rows of C are read and written up to a whole number of vectors; those of A and B are not. */
typedef struct {
    real *c;
    const real *a, *b;
    ptrdiff_t rows, cols, depth;
    ptrdiff_t c_step, a_step, b_step;
    lookahead ahead;
    ptrdiff_t depth_block;
} dots_job;

/* A dozen classes' weights stay in the first-level cache over a short block. Fewer do so anyway,
 * and many are streamed. */
INLINE ptrdiff_t depth_block_for(ptrdiff_t classes) {
    return (classes > 4 && classes <= 2 * DOT_CHUNK ? 2048 : 16384) / REAL_SIZE;
}

INLINE void dots_step(vec sums[][DOT_COLS], const real *a, ptrdiff_t a_step, const real *const *b,
                      ptrdiff_t p, int rows, int lanes) {
    vec b_part[DOT_COLS];
    UNROLLED (int j = 0; j < DOT_COLS; j++) b_part[j] = v_load_some(b[j] + p, lanes, V_ZERO);
    UNROLLED (int i = 0; i < rows; i++) {
        vec a_part = v_load_some(a + i * a_step + p, lanes, V_ZERO);
        UNROLLED (int j = 0; j < DOT_COLS; j++) sums[i][j] = v_fma(a_part, b_part[j], sums[i][j]);
    }
}

/* Leaves each product's lanes unsummed, in unfolded[i * LANES + j]. */
INLINE void dots_tile(vec *unfolded, const real *a, ptrdiff_t a_step, const real *const *b_rows,
                      ptrdiff_t depth, lookahead *cursor, int rows) {
    lookahead ahead = *cursor;
    const real *b[DOT_COLS];
    vec sums[DOT_ROWS][DOT_COLS];
    UNROLLED (int j = 0; j < DOT_COLS; j++) {
        b[j] = b_rows[j];
        UNROLLED (int i = 0; i < rows; i++) sums[i][j] = V_ZERO;
    }
    /* The next rows of B, both to lift them a level and in case the lookahead was dropped. */
    uintptr_t next_rows = DOT_COLS * ((uintptr_t)b[1] - (uintptr_t)b[0]);
    ptrdiff_t p = 0;
    for (; p + LANES <= depth; p += LANES) {
        look_ahead(&ahead);
        if (ahead.step)
            UNROLLED (int j = 0; j < DOT_COLS; j++)
                __builtin_prefetch((const void *)((uintptr_t)(b[j] + p) + next_rows));
        dots_step(sums, a, a_step, b, p, rows, LANES);
    }
    if (p < depth) dots_step(sums, a, a_step, b, p, rows, (int)(depth - p));
    UNROLLED (int i = 0; i < rows; i++)
        UNROLLED (int j = 0; j < DOT_COLS; j++) unfolded[i * LANES + j] = sums[i][j];
    cursor->at = ahead.at;
}

OUTLINE void dots_tile_of(int rows, vec *unfolded, const real *a, ptrdiff_t a_step,
                          const real *const *b, ptrdiff_t depth, lookahead *cursor) {
#define DOTS_CASE(height, unused)                                                                  \
    if (height <= DOT_ROWS && rows == height)                                                      \
        dots_tile(unfolded, a, a_step, b, depth, cursor, height);
    EACH_TILE_HEIGHT(DOTS_CASE, 0)
}

/* Up to DOT_CHUNK rows of A, against the LANES rows of B from `col`, over one block of depth. */
static void dots_square(const dots_job *job, ptrdiff_t first_row, ptrdiff_t rows, ptrdiff_t col,
                        ptrdiff_t p, lookahead *ahead) {
    vec unfolded[DOT_CHUNK][LANES];
    ptrdiff_t cols = least(LANES, job->cols - col), j = 0;
    for (; j < cols; j += DOT_COLS) {
        const real *b[DOT_COLS];
        UNROLLED (int i = 0; i < DOT_COLS; i++)
            b[i] = job->b + (col + least(j + i, cols - 1)) * job->b_step + p;
        for (ptrdiff_t row = 0, height; row < rows; row += height) {
            height = next_tile_rows(rows - row, DOT_ROWS);
            dots_tile_of((int)height, &unfolded[row][j],
                         job->a + (first_row + row) * job->a_step + p, job->a_step, b,
                         least(job->depth_block, job->depth - p), ahead);
        }
    }
    for (ptrdiff_t row = 0; row < rows; row++) {
        vec v[LANES];
        UNROLLED (int i = 0; i < LANES; i++) v[i] = (i & -DOT_COLS) < j ? unfolded[row][i] : V_ZERO;
        real *at = job->c + (first_row + row) * job->c_step + col;
        v_store(at, v_load(at) + v_fold(v, v_add));
    }
}

INLINE ptrdiff_t dots_steps(ptrdiff_t rows, ptrdiff_t cols, ptrdiff_t depth) {
    return ceil_div(rows, DOT_ROWS) * ceil_div(cols, DOT_COLS) * (depth / LANES);
}

static fa_status dots_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const dots_job *job = context;
    lookahead ahead = skip_ahead(job->ahead, dots_steps(job->rows, begin * LANES, job->depth));
    for (ptrdiff_t p = 0; p < job->depth; p += job->depth_block)
        for (ptrdiff_t col = begin * LANES; col < end * LANES; col += LANES)
            for (ptrdiff_t row = 0, rows; row < job->rows; row += rows) {
                rows = next_tile_rows(job->rows - row, DOT_CHUNK);
                dots_square(job, row, rows, col, p, &ahead);
            }
    return FA_OK;
}

static void dots(dots_job job) {
    fa_parallel(dots_task, &job, ceil_div(job.cols, LANES),
                (double)most(job.rows, 4) * (double)job.depth * VECTOR_FMA_NS);
}
