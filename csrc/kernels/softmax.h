/* softmax, log_softmax, logsumexp and the two backwards.
 *
 * Subtracting a row's maximum would round, and cost tens of ULP. So exp takes each entry as it is,
 * and only the integer exponent of the result is shifted. Wherever a logarithm follows, the entries
 * at the maximum are counted apart from the rest, whose sum then keeps its relative accuracy
 * however small it is. */
#pragma once
#include "../math/exp.h"
#include "../math/log1p.h"
#include "row_blocks.h"

/* The largest term is about 2^HEADROOM, so that neither terms which matter only together, nor the
 * rounding errors of their sum, underflow. From FAR on, every entry with a term above 0 is within a
 * factor of two of the maximum, so the maximum can be subtracted exactly. */
#define HEADROOM BY_PRECISION(56, 100)
#define FAR BY_PRECISION(512, 2048)

INLINE outcome as_term(const entry *e) { return (outcome){.term = e->x}; }
ROW_PASS(find_max, as_term, MAXIMISES)

INLINE outcome y_and_negatives(const entry *e) {
    return (outcome){.term = e->y, .count = v_select(v_less(e->y, V_ZERO), V_ONE, V_ZERO)};
}
ROW_PASS(sum_y, y_and_negatives, SUMS | COUNTS | USES_Y | FETCHES_OUT)

/* (x - base) / temperature */
INLINE vec cooled(const entry *e) {
    const real *factor = e->constants.cooling;
    vec gap = e->x * factor[0] - e->row.base * factor[0];
    gap = v_select(v_less(e->x, e->row.max), v_max(gap, -V_INF), gap); /* both overflowed */
    return gap * factor[1] * factor[2];
}

INLINE vec term_of(const entry *e, vec argument) {
    return exp_scaled(argument, (exp_scaling){e->row.rounder, e->row.floor});
}

INLINE outcome apart_from_max(const entry *e, vec term) {
    vmask is_max = v_equal(e->x, e->row.max);
    return (outcome){v_select(is_max, V_ZERO, term), v_select(is_max, V_ONE, V_ZERO),
                     v_select(is_max, e->row.top, term)};
}

/* The "based" forms cover a temperature and a far or infinite maximum. On other rows they give the
 * bits of the plain ones. */
INLINE outcome plain_other(const entry *e) { return apart_from_max(e, term_of(e, e->x)); }
INLINE outcome based_other(const entry *e) { return apart_from_max(e, term_of(e, cooled(e))); }
INLINE outcome plain_term(const entry *e) {
    vec term = term_of(e, e->x);
    return (outcome){.term = term, .out = term};
}
INLINE outcome based_term(const entry *e) {
    vec term = based_other(e).out;
    return (outcome){.term = term, .out = term};
}
ROW_PASS(sum_plain_others, plain_other, SUMS | COUNTS | FETCHES_X | FETCHES_OUT | KEEPS_TERMS)
ROW_PASS(sum_based_others, based_other, SUMS | COUNTS | FETCHES_X | FETCHES_OUT | KEEPS_TERMS)
ROW_PASS(sum_plain_terms, plain_term, SUMS | FETCHES_X | FETCHES_OUT | KEEPS_TERMS)
ROW_PASS(sum_based_terms, based_term, SUMS | FETCHES_X | FETCHES_OUT | KEEPS_TERMS)

/* Given each row's max, sets the scaling of its terms and, if asked, `top`: the term of an entry at
 * the maximum. Returns whether any row needs the based forms. */
INLINE bool scale_to_max(row_block *b, bool needs_top) {
    row_facts *f = &b->facts;
    const vec far = v_splat(b->job->tempered ? 0 : FAR);
    vec any_far = V_ZERO;
    EACH_ROW_VECTOR (i, b) {
        vec max = v_load(f->max + i);
        max = v_select(v_less(v_lane_index(), v_splat((real)(b->rows - i))), max, V_ZERO);
        vmask is_near = v_less(v_abs(max), far);
        vec largest = v_select(is_near, max, V_ZERO);
        exp_scaling scaling = scaling_down_by(nearest_exponent(largest) - HEADROOM);
        any_far = v_select(is_near, any_far, V_ONE);
        v_store(f->base + i, v_select(is_near, V_ZERO, max));
        v_store(f->rounder + i, scaling.rounder);
        v_store(f->floor + i, scaling.floor);
        if (needs_top) v_store(f->top + i, exp_scaled(largest, scaling));
    }
    return v_reduce(any_far, v_add)[0] != 0;
}

/* Runs a pass that sums the terms. Where a row's max is infinite, its softmax has a limit only if
 * one entry is there, so `count` is left as the number that are. */
INLINE void sum_terms(row_block *b, bool is_based, bool apart, bool keeps) {
    row_facts *f = &b->facts;
    b->term_pass = apart      ? is_based ? sum_based_others : sum_plain_others
                   : is_based ? sum_based_terms
                              : sum_plain_terms;
    /* Excluded entries stand in as -inf, but do not tie with a maximum of -inf. */
    bool recounts = is_based && b->job->y_is_mask;
    if (recounts) reduce_rows(b, sum_y, SUMS, f->shift);
    b->keeps_terms = b->whole.keeps_terms = keeps && can_keep_terms(b);
    reduce_rows(b, b->term_pass, apart ? SUMS | COUNTS : SUMS, f->sum);
    if (is_based)
        EACH_ROW_VECTOR (i, b) {
            vec ties = apart ? v_load(f->count + i) : v_load(f->sum + i) / v_load(f->top + i);
            if (recounts)
                ties = v_select(v_equal(v_load(f->max + i), -V_INF), v_load(f->shift + i), ties);
            v_store(f->count + i, ties);
        }
}

/* Where the max is infinite, `sum` becomes that of one entry there, or NaN if there are more. */
INLINE void take_limits(row_block *b, bool sum_has_top) {
    row_facts *f = &b->facts;
    EACH_ROW_VECTOR (i, b) {
        vec sum = v_load(f->sum + i), limit = sum * 0 + (sum_has_top ? v_load(f->top + i) : V_ZERO);
        limit = v_select(v_less(V_ONE, v_load(f->count + i)), V_NAN, limit);
        v_store(f->sum + i, v_select(v_equal(v_abs(v_load(f->max + i)), V_INF), limit, sum));
    }
}

/* Given each row's max, finds `top`, and in `sum` the total of all terms but one at the maximum. */
static void sum_other_terms(row_block *b, bool keeps, bool needs_limit) {
    row_facts *f = &b->facts;
    bool is_based = scale_to_max(b, true);
    sum_terms(b, is_based, true, keeps);
    if (is_based && needs_limit) take_limits(b, false);
    EACH_ROW_VECTOR (i, b) {
        vec others = v_max(V_ZERO, v_load(f->count + i) - 1);
        v_store(f->sum + i, v_fma(others, v_load(f->top + i), v_load(f->sum + i)));
    }
}

/* logsumexp(row) - max(row) */
INLINE vec log_total(const row_facts *f, ptrdiff_t i) {
    return log1p_nonnegative(v_load(f->sum + i) / v_load(f->top + i));
}

/* Finishes `out` with a pass that reads the terms, which are computed again unless they were kept.
 */
INLINE void write_from_terms(row_block *b, row_pass pass) {
    bool were_kept = b->keeps_terms;
    b->keeps_terms = true;
    write_rows(b, were_kept ? pass : b->term_pass, were_kept ? NULL : pass);
}

/* A total times its rounded reciprocal may fall just short of 1, which a certain entry must get. */
INLINE vec probability(const entry *e) {
    return v_select(v_equal(e->term, e->row.shift), V_ONE, e->term * e->row.scale);
}

/* Sets what `probability` reads. */
INLINE void set_total(row_facts *f, ptrdiff_t i, vec total, vec probability_sum) {
    v_store(f->scale + i, probability_sum / total);
    v_store(f->shift + i, v_select(v_equal(probability_sum, V_ONE), total, V_NAN));
}

INLINE outcome scaled(const entry *e) { return (outcome){.out = probability(e)}; }
ROW_PASS(store_probabilities, scaled, STORES | USES_TERMS)

static fa_status softmax_rows(row_block *b) {
    row_facts *f = &b->facts;
    reduce_rows(b, find_max, MAXIMISES, f->max);
    bool is_based = scale_to_max(b, false) && scale_to_max(b, true);
    sum_terms(b, is_based, false, true);
    if (is_based) take_limits(b, true);
    EACH_ROW_VECTOR (i, b) set_total(f, i, v_load(f->sum + i), V_ONE);
    write_from_terms(b, store_probabilities);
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
ROW_PASS(sum_products, product, SUMS | USES_Y | FETCHES_OUT)

INLINE outcome softmax_pullback(const entry *e) {
    return (outcome){.out = e->x * (e->y - e->row.shift) * e->row.weight};
}
ROW_PASS(store_softmax_pullback, softmax_pullback, STORES | USES_Y | FETCHES_X | FETCHES_Y)

static fa_status softmax_backward_rows(row_block *b) {
    read_weights(b);
    reduce_rows(b, sum_products, SUMS, b->facts.shift);
    write_rows(b, store_softmax_pullback, NULL);
    return FA_OK;
}

INLINE outcome log_softmax_pullback(const entry *e) {
    const vec overflow = v_splat(LARGEST_EXP_ARGUMENT);
    vec p = v_select(v_less(overflow, e->x), V_INF, exp_bounded(e->x));
    return (outcome){.out = v_fma(-p, e->row.shift, e->y)};
}
ROW_PASS(store_log_softmax_pullback, log_softmax_pullback, STORES | USES_Y | FETCHES_X | FETCHES_Y)

static fa_status log_softmax_backward_rows(row_block *b) {
    reduce_rows(b, sum_y, SUMS, b->facts.shift);
    write_rows(b, store_log_softmax_pullback, NULL);
    return FA_OK;
}
