/* Column sums, from which the trainer centres and scales X without a copy. */
#pragma once
#include "../training.h"
#include "stage.h"

enum { MOMENT_COLS = 1024, MOMENT_ENTRIES = 8192, MOMENT_SLABS = 16 };

typedef struct {
    const fa_moments_args *args;
    ptrdiff_t slabs;
    double *totals; /* for each slab, the sums and then the squares */
} moments_job;

static void add_moments(const real *restrict line, const double *restrict center, double weight,
                        double *restrict sums, double *restrict squares, ptrdiff_t count) {
    for (ptrdiff_t j = 0; j < count; j++) {
        double distance = line[j] - center[j], weighted = weight * distance;
        sums[j] += weighted;
        squares[j] += weighted * distance;
    }
}

static fa_status moments_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    const moments_job *job = context;
    const fa_moments_args *args = job->args;
    fa_array x = args->x;
    bool by_rows = magnitude(x.col_stride) <= magnitude(x.row_stride);
    ptrdiff_t width = least(x.cols, by_rows ? MOMENT_COLS : 32), height = MOMENT_ENTRIES / 2 / width;
    real *lines = allocate_reals(width * height);
    if (!lines) return FA_NO_MEMORY;
    for (ptrdiff_t slab = begin; slab < end; slab++) {
        double *sums = job->totals + slab * 2 * line_step(x.cols), *squares = sums + line_step(x.cols);
        memset(sums, 0, (size_t)(2 * line_step(x.cols)) * sizeof *sums);
        ptrdiff_t last = x.rows * (slab + 1) / job->slabs;
        for (ptrdiff_t col = 0; col < x.cols; col += width)
            for (ptrdiff_t row = x.rows * slab / job->slabs; row < last; row += height) {
                ptrdiff_t rows = least(height, last - row), cols = least(width, x.cols - col);
                stage_in(lines, cols, cols_of(rows_of(x, row, rows), col, cols));
                for (ptrdiff_t i = 0; i < rows; i++)
                    add_moments(lines + i * cols, args->center + col,
                                args->weights ? args->weights[row + i] : 1, sums + col, squares + col, cols);
            }
    }
    fa_free(lines);
    return FA_OK;
}

static fa_status moments_kernel(const fa_moments_args *args) {
    ptrdiff_t n = args->x.cols, slabs = clamp(args->x.rows / 256, 1, MOMENT_SLABS), step = line_step(n);
    if (!n) return FA_OK;
    moments_job job = {args, slabs, fa_allocate(slabs * 2 * step, sizeof(double))};
    if (!job.totals) return FA_NO_MEMORY;
    fa_status status = fa_parallel(moments_task, &job, slabs, 0.2 * (double)(args->x.rows / slabs * n));
    for (ptrdiff_t slab = 0; slab < slabs && !status; slab++)
        for (ptrdiff_t j = 0; j < n; j++) {
            args->sums[j] += job.totals[slab * 2 * step + j];
            args->squares[j] += job.totals[(slab * 2 + 1) * step + j];
        }
    fa_free(job.totals);
    return status;
}
