/* softmax, log_softmax, logsumexp and the two backwards.
 *
 * Subtracting a row's maximum would round, and cost tens of ULP. So exp takes each entry as it is,
 * and only the integer exponent of the result is shifted. The entries at the maximum are counted
 * apart from the rest, whose sum then keeps its relative accuracy however small it is. */
#pragma once
#include "../math/exp.h"
#include "../math/log1p.h"
#include "row_blocks.h"

/* The largest term is about 2^HEADROOM, so that terms which matter only together do not underflow.
 * An entry SPAN under the maximum then gives 0. From FAR on, an entry within SPAN of the maximum is
 * within a factor of two of it, so the maximum can be subtracted exactly. */
#define HEADROOM 40
#define SPAN BY_PRECISION(140, 790)
#define FAR BY_PRECISION(512, 2048)

INLINE outcome as_term(const entry *e) { return (outcome){.term = e->x}; }
ROW_PASS(find_max, as_term, MAXIMISES)

INLINE outcome y_and_negatives(const entry *e) {
    return (outcome){.term = e->y, .count = v_select(v_less(e->y, V_ZERO), V_ONE, V_ZERO)};
}
ROW_PASS(sum_y, y_and_negatives, SUMS | COUNTS | USES_Y)

/* (x - max) / temperature */
INLINE vec cooled(const entry *e) {
    const real *factor = e->constants.cooling;
    vec gap = e->x * factor[0] - e->row.max * factor[0];
    gap = v_select(v_less(e->x, e->row.max), v_max(gap, -V_INF), gap); /* both overflowed */
    return gap * factor[1] * factor[2];
}

INLINE outcome shifted_exp(const entry *e, vec argument) {
    exp_parts parts = exp_split(v_max(v_splat(-FAR - SPAN), argument));
    vec value = v_scale(parts.mantissa, parts.exponent - e->row.offset);
    vmask is_max = v_equal(e->x, e->row.max);
    return (outcome){v_select(is_max, V_ZERO, value), v_select(is_max, V_ONE, V_ZERO),
                     v_select(is_max, e->row.top, value)};
}

INLINE outcome plain_exp(const entry *e) { return shifted_exp(e, e->x - e->row.base); }
INLINE outcome cooled_exp(const entry *e) { return shifted_exp(e, cooled(e)); }
ROW_PASS(sum_exp, plain_exp, SUMS | COUNTS | FETCHES)
ROW_PASS(store_exp, plain_exp, SUMS | COUNTS | FETCHES | STORES)
ROW_PASS(sum_cooled_exp, cooled_exp, SUMS | COUNTS | FETCHES)
ROW_PASS(store_cooled_exp, cooled_exp, SUMS | COUNTS | FETCHES | STORES)

INLINE row_pass exp_pass(const row_block *b, bool stores) {
    return b->job->tempered ? stores ? store_cooled_exp : sum_cooled_exp
           : stores         ? store_exp
                            : sum_exp;
}

/* Given each row's max, finds `top`, the term of an entry at the maximum, and `sum`, the total of
 * all the terms but one such. `sum` is NaN where the row's softmax has no limit. */
static void sum_other_terms(row_block *b, bool stores, bool needs_limit) {
    row_facts *f = &b->facts;
    EACH_ROW_VECTOR (i, b) {
        vec max = v_load(f->max + i);
        vmask is_near = v_less(v_abs(max), v_splat(b->job->tempered ? 0 : FAR));
        exp_parts top = exp_split(v_select(is_near, max, V_ZERO));
        v_store(f->base + i, v_select(is_near, V_ZERO, max));
        v_store(f->offset + i, top.exponent - HEADROOM);
        v_store(f->top + i, top.mantissa * (real)(1LL << HEADROOM));
    }
    /* Excluded entries stand in as -inf, but do not tie with a maximum of -inf. */
    bool recount = false;
    for (ptrdiff_t i = 0; b->job->y_is_mask && needs_limit && i < b->rows; i++)
        recount |= f->max[i] == -__builtin_inf();
    if (recount) reduce_rows(b, sum_y, SUMS, f->shift);

    reduce_rows(b, exp_pass(b, stores), SUMS | COUNTS, f->sum);
    EACH_ROW_VECTOR (i, b) {
        vec max = v_load(f->max + i), ties = v_load(f->count + i);
        if (recount) ties = v_select(v_equal(max, -V_INF), v_load(f->shift + i), ties);
        vec others = v_max(V_ZERO, ties - 1);
        vec if_infinite = needs_limit ? v_select(v_less(V_ZERO, others), V_NAN, V_ZERO) : V_ZERO;
        others = v_select(v_equal(v_abs(max), V_INF), if_infinite, others);
        v_store(f->sum + i, v_fma(others, v_load(f->top + i), v_load(f->sum + i)));
    }
}

/* logsumexp(row) - max(row) */
INLINE vec log_total(const row_facts *f, ptrdiff_t i) {
    return log1p_nonnegative(v_load(f->sum + i) / v_load(f->top + i));
}

/* Finishes `out` with a pass that reads the terms from it. */
INLINE void write_from_terms(row_block *b, row_pass pass) {
    if (keeps_output(b))
        write_rows(b, pass, NULL);
    else
        write_rows(b, exp_pass(b, true), pass);
}

/* A term times `scale` is its probability. A total times its rounded reciprocal may fall just short
 * of 1, so the largest probability is divided out by itself, into `shift`. */
INLINE void find_scale(row_block *b) {
    row_facts *f = &b->facts;
    EACH_ROW_VECTOR (i, b) {
        vec top = v_load(f->top + i), total = top + v_load(f->sum + i);
        v_store(f->scale + i, 1 / total);
        v_store(f->shift + i, top / total);
    }
}

INLINE vec probability(const entry *e) {
    return v_select(v_equal(e->out, e->row.top), e->row.shift, e->out * e->row.scale);
}

INLINE outcome scaled(const entry *e) { return (outcome){.out = probability(e)}; }
ROW_PASS(scale_terms, scaled, STORES | USES_OUT)

static fa_status softmax_rows(row_block *b) {
    row_facts *f = &b->facts;
    reduce_rows(b, find_max, MAXIMISES, f->max);
    sum_other_terms(b, keeps_output(b), true);
    find_scale(b);
    write_from_terms(b, scale_terms);
    return FA_OK;
}

INLINE outcome log_probability(const entry *e, vec gap) {
    return (outcome){.out = v_select(v_equal(e->x, e->row.max), V_ZERO, gap) - e->row.shift};
}
INLINE outcome plain_log(const entry *e) { return log_probability(e, e->x - e->row.max); }
INLINE outcome cooled_log(const entry *e) { return log_probability(e, cooled(e)); }
ROW_PASS(store_logs, plain_log, STORES)
ROW_PASS(store_cooled_logs, cooled_log, STORES)

static fa_status log_softmax_rows(row_block *b) {
    row_facts *f = &b->facts;
    reduce_rows(b, find_max, MAXIMISES, f->max);
    sum_other_terms(b, false, true);
    EACH_ROW_VECTOR (i, b) v_store(f->shift + i, log_total(f, i));
    write_rows(b, b->job->tempered ? store_cooled_logs : store_logs, NULL);
    return FA_OK;
}

static fa_status logsumexp_rows(row_block *b) {
    row_facts *f = &b->facts;
    reduce_rows(b, find_max, MAXIMISES, f->max);
    sum_other_terms(b, false, false);
    EACH_ROW_VECTOR (i, b) v_store(f->shift + i, v_load(f->max + i) + log_total(f, i));
    write_reduced(b, f->shift);
    return FA_OK;
}

/* Each row's weight, or 1. */
static void read_weights(row_block *b) {
    fa_array weights = block_operand(b, ROW_WEIGHTS);
    EACH_ROW_VECTOR (i, b) v_store(b->facts.weight + i, V_ONE);
    if (weights.data)
        read_line(b->facts.weight, weights.data, weights.type, weights.row_stride, b->rows);
}

INLINE outcome product(const entry *e) { return (outcome){.term = e->x * e->y}; }
ROW_PASS(sum_products, product, SUMS | USES_Y)

INLINE outcome softmax_pullback(const entry *e) {
    return (outcome){.out = e->x * (e->y - e->row.shift) * e->row.weight};
}
ROW_PASS(store_softmax_pullback, softmax_pullback, STORES | USES_Y | FETCHES)

static fa_status softmax_backward_rows(row_block *b) {
    read_weights(b);
    reduce_rows(b, sum_products, SUMS, b->facts.shift);
    write_rows(b, store_softmax_pullback, NULL);
    return FA_OK;
}

INLINE outcome log_softmax_pullback(const entry *e) {
    const vec overflow = v_splat(BY_PRECISION(88, 709));
    vec p = v_select(v_less(overflow, e->x), V_INF, exp_nonpositive(e->x));
    return (outcome){.out = v_fma(-p, e->row.shift, e->y)};
}
ROW_PASS(store_log_softmax_pullback, log_softmax_pullback, STORES | USES_Y | FETCHES)

static fa_status log_softmax_backward_rows(row_block *b) {
    reduce_rows(b, sum_y, SUMS, b->facts.shift);
    write_rows(b, store_log_softmax_pullback, NULL);
    return FA_OK;
}
