/* Each unit's loss for a row of scores x, in `reduced`, and its gradient times the row's weight, in
 * `out`. */
#pragma once
#include "element_losses.h"
#include "softmax.h"

INLINE ptrdiff_t tile_index(const tile *t, ptrdiff_t step, ptrdiff_t row, ptrdiff_t col) {
    return t->across ? col * step + row : row * step + col;
}

static void find_max_and_label(const tile *whole, row_facts *f, real *totals, real *counts) {
    find_max(whole, f, totals, counts);
    const tile t = *whole;
    for (ptrdiff_t i = 0; i < t.rows; i++) {
        ptrdiff_t col = (ptrdiff_t)f->label[i] - t.first_col;
        if ((size_t)col < (size_t)t.cols) f->at_label[i] = t.x[tile_index(&t, t.x_step, i, col)];
    }
}

/* Half the distance under the maximum, which cannot overflow. */
INLINE vec half_gap(vec x, vec max) {
    return v_select(v_equal(x, max), V_ZERO, v_fma(x, v_splat(-0.5), max * (real)0.5));
}

INLINE vec smoothed_target(const entry *e) {
    return v_fma(e->y, v_splat(e->constants.target_keep), v_splat(e->constants.target_floor));
}

INLINE outcome target_gap(const entry *e) {
    vec target = smoothed_target(e);
    return (outcome){
        .term = v_select(v_equal(target, V_ZERO), V_ZERO, target * half_gap(e->x, e->row.max))};
}
ROW_PASS(sum_floor_gaps, target_gap, SUMS)
ROW_PASS(sum_target_gaps, target_gap, SUMS | USES_Y | FETCHES_Y)

/* A row without weight gets 0 whatever its scores hold. */
INLINE outcome weighted(const entry *e, vec grad) {
    return (outcome){.out = v_select(v_equal(e->row.weight, V_ZERO), V_ZERO, grad * e->row.weight)};
}

INLINE outcome residual(const entry *e) { return weighted(e, probability(e) - smoothed_target(e)); }
ROW_PASS(store_floor_residuals, residual, STORES | USES_TERMS)
ROW_PASS(store_target_residuals, residual, STORES | USES_TERMS | USES_Y)

static void store_label_residuals(const tile *whole, row_facts *f, real *totals, real *counts) {
    store_floor_residuals(whole, f, totals, counts);
    const tile t = *whole;
    for (ptrdiff_t i = 0; i < t.rows; i++) {
        ptrdiff_t col = (ptrdiff_t)f->label[i] - t.first_col;
        if ((size_t)col >= (size_t)t.cols) continue;
        real *grad = t.out + tile_index(&t, t.out_step, i, col);
        *grad = *grad * f->label_keep[i] + f->at_label[i];
    }
}

/* An ignored row gets label -1 and weight 0. */
static fa_status read_labels(row_block *b) {
    row_facts *f = &b->facts;
    fa_array labels = block_operand(b, ROW_LABELS);
    uint64_t classes = (uint64_t)b->job->operand[ROW_X].cols, out_of_range = 0;
    EACH_ROW_VECTOR (i, b) v_store(f->at_label + i, V_ZERO);
    if (labels.row_stride == sizeof(int64_t))
        memcpy(f->label, labels.data, (size_t)b->rows * sizeof(int64_t));
    else
        for (ptrdiff_t i = 0; i < b->rows; i++) f->label[i] = *(int64_t *)address(labels, i, 0);
    if (!b->job->ignored_label)
        for (ptrdiff_t i = 0; i < b->rows; i++) out_of_range |= (uint64_t)f->label[i] >= classes;
    else
        for (ptrdiff_t i = 0; i < b->rows; i++) {
            bool ignored = f->label[i] == *b->job->ignored_label;
            out_of_range |= !ignored & ((uint64_t)f->label[i] >= classes);
            f->label[i] = ignored ? -1 : f->label[i];
            f->weight[i] = ignored ? 0 : f->weight[i];
        }
    return out_of_range ? FA_BAD_TARGET : FA_OK;
}

static fa_status label_cross_entropy_rows(row_block *b) {
    row_facts *f = &b->facts;
    real keep = b->job->constants.target_keep;
    bool has_grad = b->job->operand[ROW_OUT].data, smooths = b->job->constants.target_floor != 0;
    read_weights(b);
    if (read_labels(b)) return FA_BAD_TARGET;
    reduce_rows(b, find_max_and_label, MAXIMISES, f->max);
    if (smooths) reduce_rows(b, sum_floor_gaps, SUMS, f->loss);
    sum_other_terms(b, has_grad, true);
    EACH_ROW_VECTOR (i, b) {
        vec logit = v_load(f->at_label + i), max = v_load(f->max + i),
            weight = v_load(f->weight + i);
        vmask is_max = v_equal(logit, max), unweighted = v_equal(weight, V_ZERO);
        vec gap = v_select(is_max, V_ZERO, max - logit);
        if (smooths)
            gap = 2 * (v_load(f->loss + i) + (keep ? half_gap(logit, max) * keep : V_ZERO));
        vec loss = gap + log_total(f, i);
        v_store(f->loss + i, b->job->ignored_label ? v_select(unweighted, V_ZERO, loss) : loss);
        if (!has_grad) continue;
        set_total(f, i, v_load(f->top + i) + v_load(f->sum + i), V_ONE);
        /* At the maximum p - 1 would cancel, so it is minus the other probabilities. */
        vec others = v_load(f->sum + i) * v_load(f->scale + i);
        vec change = smooths ? v_splat(keep) : v_select(is_max, others, V_ONE);
        v_store(f->at_label + i, v_select(unweighted, V_ZERO, -change * weight));
        v_store(f->label_keep + i, smooths ? V_ONE : v_select(is_max, V_ZERO, V_ONE));
    }
    write_reduced(b, f->loss);
    if (has_grad) write_from_terms(b, store_label_residuals);
    return FA_OK;
}

INLINE fa_status refuse_counted(const row_block *b) {
    int refused = 0;
    for (ptrdiff_t i = 0; i < b->rows; i++) refused |= b->facts.count[i] > 0;
    return refused ? FA_BAD_TARGET : FA_OK;
}

/* A row of targets sums to 1 only to within rounding. Its true sum scales the log of the total and
 * the probabilities, which keeps the gradient that of the loss. */
static fa_status soft_cross_entropy_rows(row_block *b) {
    row_facts *f = &b->facts;
    real keep = b->job->constants.target_keep, *target_sum = f->at_label;
    bool has_grad = b->job->operand[ROW_OUT].data;
    reduce_rows(b, sum_y, SUMS | COUNTS, target_sum);
    EACH_ROW_VECTOR (i, b) {
        vec excess = v_load(target_sum + i) - 1;
        vmask is_one = v_less(v_abs(excess), v_splat(b->job->target_tolerance));
        v_store(f->count + i, v_select(is_one, v_load(f->count + i), V_ONE));
        v_store(target_sum + i, excess * keep + 1);
    }
    if (refuse_counted(b)) return FA_BAD_TARGET;
    read_weights(b);
    reduce_rows(b, find_max, MAXIMISES, f->max);
    reduce_rows(b, sum_target_gaps, SUMS, f->loss);
    sum_other_terms(b, has_grad, true);
    EACH_ROW_VECTOR (i, b) {
        vec total = v_load(target_sum + i);
        v_store(f->loss + i, v_fma(log_total(f, i), total, 2 * v_load(f->loss + i)));
        set_total(f, i, v_load(f->top + i) + v_load(f->sum + i), total);
    }
    write_reduced(b, f->loss);
    if (has_grad) write_from_terms(b, store_target_residuals);
    return FA_OK;
}

/* The other two units need one pass. */
INLINE outcome summed_loss(const entry *e, element_loss element) {
    return (outcome){element.loss, element.refused, weighted(e, element.grad).out};
}
INLINE outcome sigmoid_loss(const entry *e) {
    return summed_loss(e, binary_cross_entropy(e->x, e->y));
}
INLINE outcome linear_loss(const entry *e) { return summed_loss(e, squared_error(e->x, e->y)); }
ROW_PASS(sum_sigmoid_losses, sigmoid_loss, SUMS | COUNTS | STORES | USES_Y)
ROW_PASS(sum_linear_losses, linear_loss, SUMS | COUNTS | STORES | USES_Y)

INLINE fa_status element_loss_rows(row_block *b, row_pass pass) {
    read_weights(b);
    reduce_and_write_rows(b, pass, SUMS | COUNTS, b->facts.loss);
    write_reduced(b, b->facts.loss);
    return refuse_counted(b);
}
static fa_status sigmoid_loss_rows(row_block *b) {
    return element_loss_rows(b, sum_sigmoid_losses);
}
static fa_status linear_loss_rows(row_block *b) { return element_loss_rows(b, sum_linear_losses); }

/* Like softmax_backward_rows, for independent probabilities x. */
INLINE outcome sigmoid_pullback(const entry *e) { return weighted(e, e->x * (1 - e->x) * e->y); }
ROW_PASS(store_sigmoid_pullback, sigmoid_pullback, STORES | USES_Y)

static fa_status sigmoid_backward_rows(row_block *b) {
    read_weights(b);
    write_rows(b, store_sigmoid_pullback, NULL);
    return FA_OK;
}
