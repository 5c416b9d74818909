/* Column sums, from which the trainer centres and scales X without a copy. */
#pragma once
#include "../training.h"
#include "stage.h"

enum { MOMENT_COLS = 1024, MOMENT_ENTRIES = 4096, MOMENT_SLABS = 16 };

typedef struct {
    const fa_moments_args *args;
    ptrdiff_t slabs;
    real *totals; /* for each slab, the sums and then the squares */
} moments_job;

/* Reads whole vectors. What lies past `count` ends up in the padding of the totals. */
INLINE void add_moments(const real *lines, ptrdiff_t step, int rows, const double *weights,
                        const real *center, real *sums, real *squares, ptrdiff_t count) {
    for (ptrdiff_t j = 0; j < count; j += LANES) {
        vec middle = v_load(center + j), sum = v_load(sums + j), square = v_load(squares + j);
        UNROLLED (int i = 0; i < rows; i++) {
            vec distance = v_load(lines + i * step + j) - middle;
            vec weighted = weights ? distance * (real)weights[i] : distance;
            sum += weighted;
            square = v_fma(weighted, distance, square);
        }
        v_store(sums + j, sum);
        v_store(squares + j, square);
    }
}

static fa_status moments_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const moments_job *job = context;
    const fa_moments_args *args = job->args;
    fa_array x = args->x;
    bool by_rows = magnitude(x.col_stride) <= magnitude(x.row_stride);
    ptrdiff_t width = least(padded(x.cols), by_rows ? MOMENT_COLS : 16),
              height = MOMENT_ENTRIES / width & -4;
    real *lines = allocate_reals(width * (height + 1) + LANES),
         *center = lines + width * height + LANES;
    if (!lines) return FA_NO_MEMORY;
    memset(lines, 0, (size_t)(width * (height + 1) + LANES) * sizeof *lines);
    for (ptrdiff_t slab = begin; slab < end; slab++) {
        real *sums = job->totals + slab * 2 * line_step(x.cols),
             *squares = sums + line_step(x.cols);
        memset(sums, 0, (size_t)(2 * line_step(x.cols)) * sizeof *sums);
        ptrdiff_t last = x.rows * (slab + 1) / job->slabs;
        for (ptrdiff_t col = 0; col < x.cols; col += width) {
            ptrdiff_t cols = least(width, x.cols - col);
            read_line(center, (const char *)(args->center + col), FA_F64, sizeof(double), cols);
            for (ptrdiff_t row = x.rows * slab / job->slabs; row < last; row += height) {
                ptrdiff_t rows = least(height, last - row), i = 0;
                stage_in(lines, cols, cols_of(rows_of(x, row, rows), col, cols));
#define ADD_ROWS(count)                                                                            \
    for (; i + count <= rows; i += count)                                                          \
    add_moments(lines + i * cols, cols, count, args->weights ? args->weights + row + i : NULL,     \
                center, sums + col, squares + col, cols)
                ADD_ROWS(4);
                ADD_ROWS(1);
            }
        }
    }
    fa_free(lines);
    return FA_OK;
}

static fa_status moments_kernel(const fa_moments_args *args) {
    ptrdiff_t n = args->x.cols, slabs = clamp(args->x.rows / 64, 1, MOMENT_SLABS),
              step = line_step(n);
    if (!n) return FA_OK;
    moments_job job = {args, slabs, allocate_reals(slabs * 2 * step)};
    if (!job.totals) return FA_NO_MEMORY;
    fa_status status =
        fa_parallel(moments_task, &job, slabs, 0.2 * (double)(args->x.rows / slabs * n));
    for (ptrdiff_t slab = 0; slab < slabs && !status; slab++)
        for (ptrdiff_t j = 0; j < n; j++) {
            args->sums[j] += job.totals[slab * 2 * step + j];
            args->squares[j] += job.totals[(slab * 2 + 1) * step + j];
        }
    fa_free(job.totals);
    return status;
}
