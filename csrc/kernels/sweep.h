/* Dual coordinate steps, one sparse row at a time.
 *
 * Each row holds a prediction q, and W = -sum(weight (q - y) x') / l2. At the optimum q is the
 * model's own prediction p. A step moves q towards p, allowing for the change that this makes to
 * the row's own scores. */
#pragma once
#include "../training.h"
#include "activations.h"
#include "sparse.h"
#include "stage.h"

INLINE vec first_lanes_of(vec v, ptrdiff_t count, vec fill) {
    return v_select(v_less(v_lane_index(), v_splat((real)count)), v, fill);
}

/* In place, and 0 in the padding. */
INLINE void predict_row(real *z, ptrdiff_t k, int unit) {
    if (unit != FA_UNIT_SOFTMAX) {
        for (ptrdiff_t c = 0; c < k; c += LANES) {
            vec score = v_load(z + c);
            v_store(z + c, first_lanes_of(unit == FA_UNIT_SIGMOID ? sigmoid(score) : score, k - c,
                                          V_ZERO));
        }
        return;
    }
    vec max = -V_INF, total = V_ZERO;
    for (ptrdiff_t c = 0; c < k; c += LANES)
        max = v_max(first_lanes_of(v_load(z + c), k - c, -V_INF), max);
    max = v_reduce(max, v_max);
    for (ptrdiff_t c = 0; c < k; c += LANES) {
        vec term = exp_bounded(first_lanes_of(v_load(z + c) - max, k - c, -V_INF));
        v_store(z + c, term);
        total += term;
    }
    total = 1 / v_reduce(total, v_add);
    for (ptrdiff_t c = 0; c < k; c += LANES) v_store(z + c, v_load(z + c) * total);
}

typedef struct {
    real *p, *y, *spread; /* k entries each, padded */
    vec gap, loss;        /* running totals */
} sweep_state;

/* Turns p into the change of q. `reach` is how far that moves the row's scores, per unit. */
INLINE void step_row(const fa_sweep_args *args, sweep_state *s, ptrdiff_t row, real weight,
                     real reach) {
    ptrdiff_t k = args->k;
    real *error = (real *)args->errors + row * args->step;
    vec moved = V_ZERO, spread = V_ZERO;
    for (ptrdiff_t c = 0; c < k; c += LANES) {
        vec y = !args->labels
                    ? v_load(s->y + c)
                    : v_select(v_equal(v_lane_index(), v_splat((real)(args->labels[row] - c))),
                               V_ONE, V_ZERO);
        vec p = v_load(s->p + c), miss = p - y;
        vec gap = miss - v_load_part(error + c, (int)least(LANES, k - c), V_ZERO);
        vec middle = v_max(V_ZERO, p - gap / 2);
        vec curvature = args->unit == FA_UNIT_LINEAR    ? V_ONE
                        : args->unit == FA_UNIT_SIGMOID ? middle * v_abs(1 - middle)
                                                        : middle;
        vec damping = 1 / (curvature * reach + 1);
        v_store(s->p + c, gap * damping);
        v_store(s->spread + c, curvature * damping);
        moved += gap * damping;
        spread += curvature * damping;
        s->gap += gap * gap * (weight * reach / 2);
        s->loss += (args->unit == FA_UNIT_LINEAR ? miss * miss : v_abs(miss)) * (weight / 2);
    }
    /* Softmax probabilities must still sum to 1. */
    vec excess =
        args->unit == FA_UNIT_SOFTMAX ? v_reduce(moved, v_add) / v_reduce(spread, v_add) : V_ZERO;
    for (ptrdiff_t c = 0; c < k; c += LANES) {
        int lanes = (int)least(LANES, k - c);
        vec change = v_load(s->p + c) - excess * v_load(s->spread + c);
        v_store_part(error + c, lanes, v_load_part(error + c, lanes, V_ZERO) + change);
        v_store(s->p + c, change * (real)(-weight / args->l2));
    }
}

INLINE void prefetch_row(const fa_sweep_args *args, ptrdiff_t row) {
    const fa_features *x = &args->x;
    ptrdiff_t begin, end, value_size = fa_type_size(x->values.type),
                          index_size = fa_type_size(x->index_type);
    if (!sparse_row(x, row, &begin, &end)) return;
    for (ptrdiff_t at = begin; at < least(end, begin + 64) + 8; at += 8) {
        __builtin_prefetch((const char *)x->values.data + at * value_size);
        __builtin_prefetch((const char *)x->indices + at * index_size);
    }
    for (ptrdiff_t c = 0; c < least(args->k, 256); c += 64 / REAL_SIZE)
        __builtin_prefetch((const real *)args->errors + row * args->step + c);
}

INLINE void prefetch_columns(const fa_sweep_args *args, ptrdiff_t row) {
    ptrdiff_t begin, end, col;
    if (!sparse_row(&args->x, row, &begin, &end)) return;
    for (ptrdiff_t at = begin; at < least(end, begin + 64) && sparse_column(&args->x, at, &col);
         at++)
        for (ptrdiff_t c = 0; c < least(args->k, 128); c += 64 / REAL_SIZE)
            __builtin_prefetch((const real *)args->lines + col * args->step + c, 0, 2);
}

static fa_status sweep_kernel(const fa_sweep_args *args) {
    ptrdiff_t k = args->k, width = padded(k);
    real *scratch = allocate_reals(4 * width);
    if (!scratch) return FA_NO_MEMORY;
    memset(scratch, 0, 4 * (size_t)width * sizeof(real));
    sweep_state s = {scratch, scratch + width, scratch + 2 * width, V_ZERO, V_ZERO};
    real *bias = scratch + 3 * width, *lines = args->lines,
         *own_bias = lines + args->x.values.cols * args->step;
    memcpy(bias, own_bias, (size_t)k * sizeof(real));
    sparse_job job = {args->x, 0, 1, k, s.p, lines, 0, args->step, true};
    fa_status status = FA_OK;
    for (ptrdiff_t i = 0; i < args->count && !status; i++) {
        ptrdiff_t row = job.first_row = (ptrdiff_t)args->order[i];
        __builtin_prefetch(args->norms + args->order[least(i + 3, args->count - 1)]);
        prefetch_row(args, (ptrdiff_t)args->order[least(i + 3, args->count - 1)]);
        real weight = args->weights ? (real)args->weights[row] : 1;
        for (ptrdiff_t c = 0; c < k; c += LANES) v_store(s.p + c, v_load(bias + c));
        status |= sparse_gather(&job);
        prefetch_columns(args, (ptrdiff_t)args->order[least(i + 1, args->count - 1)]);
        predict_row(s.p, k, args->unit);
        if (!args->labels)
            read_line(s.y, address(args->y, row, 0), args->y.type, args->y.col_stride, k);
        step_row(args, &s, row, weight,
                 (real)(weight * (args->norms[row] + args->bias_norm) / args->l2));
        for (ptrdiff_t c = 0; c < k; c += LANES)
            v_store(bias + c, v_load(bias + c) + v_load(s.p + c) * (real)args->bias_norm);
        status |= sparse_scatter(&job);
    }
    memcpy(own_bias, bias, (size_t)k * sizeof(real));
    args->totals[0] += v_reduce(s.gap, v_add)[0];
    args->totals[1] += v_reduce(s.loss, v_add)[0];
    fa_free(scratch);
    return status;
}
