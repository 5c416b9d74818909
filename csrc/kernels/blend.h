/* The solver's vector arithmetic: an update and the next dot product in one pass. BLAS would take
 * two, and leave its threads spinning against the pool. */
#pragma once
#include "../training.h"
#include "views.h"

enum { BLEND_PARTS = 64, BLEND_PIECE = 1024 };

typedef struct {
    const fa_blend_args *args;
    ptrdiff_t part_size;
    double dots[BLEND_PARTS];
} blend_job;

INLINE vec blend_vector(fa_blend_args args, ptrdiff_t i, int lanes, vec dot) {
#define PART(name) v_load_some((const real *)args.name + i, lanes, V_ZERO)
    vec value = PART(y);
    if (args.x) {
        vec x = args.x_scale ? PART(x) * PART(x_scale) : PART(x);
        value = v_fma(x, v_splat((real)args.a), value * (real)args.b);
        v_store_some((real *)args.out + i, lanes, value);
    }
    return args.z ? v_fma(args.z_scale ? PART(z) * PART(z_scale) : PART(z), value, dot) : dot;
}

static fa_status blend_task(void *context, ptrdiff_t begin, ptrdiff_t end) {
    blend_job *job = context;
    const fa_blend_args args = *job->args;
    for (ptrdiff_t part = begin; part < end; part++) {
        ptrdiff_t i = part * job->part_size, part_end = least(i + job->part_size, args.count);
        double total = 0;
        while (i < part_end) {
            ptrdiff_t piece_end = least(i + BLEND_PIECE, part_end);
            vec even = V_ZERO, odd = V_ZERO;
            for (; i + 2 * LANES <= piece_end; i += 2 * LANES) {
                even = blend_vector(args, i, LANES, even);
                odd = blend_vector(args, i + LANES, LANES, odd);
            }
            for (; i < piece_end; i += LANES)
                even = blend_vector(args, i, (int)least(LANES, piece_end - i), even);
            total += v_reduce(even + odd, v_add)[0];
        }
        job->dots[part] = total;
    }
    return FA_OK;
}

static fa_status blend_kernel(const fa_blend_args *args) {
    blend_job job;
    job.args = args;
    job.part_size = most(1, ceil_div(args->count, BLEND_PARTS * BLEND_PIECE)) * BLEND_PIECE;
    ptrdiff_t parts = ceil_div(args->count, job.part_size);
    fa_parallel(blend_task, &job, parts, 0.02 * (double)(job.part_size * REAL_SIZE));
    *args->dot = 0;
    for (ptrdiff_t part = 0; part < parts; part++) *args->dot += job.dots[part];
    return FA_OK;
}
