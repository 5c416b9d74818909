/* Prediction, the fused gradient and the trainer's kernels. */
#pragma once
#include "activations.h"

static fa_features as_csr(fa_array x) {
    int32_t *indptr = guarded((x.rows + 1) * 4), count = 0;
    EACH (i, x.rows)
        EACH (j, x.cols) count += get(x, i, j) != 0;
    int32_t *indices = guarded(count * 4), at = 0;
    fa_array values = matrix(x.type, 1, count, false);
    EACH (i, x.rows) {
        EACH (j, x.cols)
            if (get(x, i, j) != 0) {
                put(values, 0, at, get(x, i, j));
                indices[at++] = (int32_t)j;
            }
        indptr[i + 1] = at;
    }
    return (fa_features){fa_matrix(values.data, x.type, x.rows, x.cols), indptr, indices, FA_I32,
                         count};
}

/* The largest difference, in units of the last place of the entry or, if larger, `scale`. */
static double difference(fa_type type, fa_array got, fa_array want, exact scale) {
    double worst = 0;
    EACH (i, got.rows)
        EACH (j, got.cols)
            note_error(&worst, type, get(got, i, j), get(want, i, j),
                       fmaxl(scale, fabsl(get(want, i, j))));
    return worst;
}

static void check_products(fa_type type, ptrdiff_t m, ptrdiff_t n, ptrdiff_t k) {
    const double l2 = 0.5, size = 1 / sqrt((double)n);
    fa_array x = random_matrix(type, m, n, -1, 1),
             theta = random_matrix(type, k, n + 1, -size, size);
    fa_array p = matrix(FA_F64, m, k, false), want = matrix(FA_F64, k, n + 1, false);
    int64_t *labels = guarded(m * 8), *best = guarded(m * 8);
    exact loss = 0;
    EACH (i, m) {
        EACH (j, n)
            if (uniform(0, 1) < 0.4) put(x, i, j, 0);
        EACH (c, k) {
            double z = (double)get(theta, c, n);
            EACH (j, n) z += (double)get(theta, c, j) * (double)get(x, i, j);
            put(p, i, c, z);
        }
        labels[i] = i * 7 % k;
        exact max, total = log_total(p, i, &max);
        loss += max + total - get(p, i, labels[i]);
        EACH (c, k) put(p, i, c, expl(get(p, i, c) - max - total));
    }
    EACH (c, k)
        EACH (j, n + 1) {
            exact sum = j < n ? l2 * get(theta, c, j) : 0;
            loss += sum * get(theta, c, j) / 2;
            EACH (i, m) sum += (get(p, i, c) - (labels[i] == c)) * (j < n ? get(x, i, j) : 1);
            put(want, c, j, sum);
        }
    const fa_features forms[] = {{.values = x}, {.values = column_major_copy(x)}, as_csr(x)};
    EACH (form, COUNT(forms)) {
        fa_array grad = matrix(type, k, n + 1, false), out = matrix(type, m, k, false);
        double got = 0, worst = 0;
        fa_weights *weights = NULL;
        fa_status status = fa_pack(
            &(fa_pack_args){type, theta, form == 2, &weights, .one_use_rows = form == 1 ? m : 0});
        status |= fa_loss_and_grad(&(fa_loss_and_grad_args){.precision = type,
                                                            .theta = theta,
                                                            .grad = grad,
                                                            .x = forms[form],
                                                            .labels = labels,
                                                            .l2 = l2,
                                                            .loss = &got});
        EACH (wants_best, 2)
            status |= fa_predict(&(fa_predict_args){type, weights, forms[form], FA_UNIT_SOFTMAX,
                                                    wants_best ? FA_BEST : FA_PROBABILITIES, true,
                                                    out, best, false});
        fa_free(weights);
        note_error(&worst, type, got, loss, loss);
        worst =
            fmax(worst, fmax(difference(type, out, p, 1), difference(type, grad, want, sqrtl(m))));
        EACH (i, m)
            EACH (c, k) status |= get(out, i, c) > get(out, i, best[i]);
        CHECK(!status && worst <= 16, "type %d, %td x %td, k = %td, form %td: status %d, %g ULP",
              type, m, n, k, form, status, worst);
    }
    release_all();
}

/* One row of weights with its bias apart, predicted for both classes. */
static void check_two_classes(fa_type type, ptrdiff_t m, ptrdiff_t n) {
    fa_array x = random_matrix(type, m, n, -1, 1), w = random_matrix(type, 1, n, -0.2, 0.2);
    fa_array bias = random_matrix(type, 1, 1, -1, 1), out = matrix(type, m, 2, false);
    fa_array want = matrix(FA_F64, m, 2, false);
    EACH (i, m) {
        exact z = get(bias, 0, 0);
        EACH (j, n) z += get(w, 0, j) * get(x, i, j);
        EACH (c, 2) put(want, i, c, 1 / (1 + expl(c ? -z : z)));
    }
    fa_weights *weights = NULL;
    fa_status status =
        fa_pack(&(fa_pack_args){.precision = type, .theta = w, .packed = &weights, .bias = bias});
    status |= fa_predict(&(fa_predict_args){.precision = type,
                                            .weights = weights,
                                            .x = {.values = x},
                                            .unit = FA_UNIT_SIGMOID,
                                            .result = FA_PROBABILITIES,
                                            .out = out,
                                            .two_classes = true});
    fa_free(weights);
    double worst = difference(type, out, want, 1);
    CHECK(!status && worst <= 16, "type %d, %td x %td: status %d, %g ULP", type, m, n, status,
          worst);
    release_all();
}

/* Solves least squares through the Gram matrix, for an answer that is known. */
static void check_least_squares(fa_type type, ptrdiff_t m, ptrdiff_t n) {
    ptrdiff_t size = n + 1, step = (size + FA_SQUARE_PADDING - 1) & -FA_SQUARE_PADDING;
    fa_array x = random_matrix(type, m, n, -1, 1), answer = random_matrix(type, 1, size, -1, 1);
    fa_array gram = matrix(type, size, step, false), right = matrix(type, 1, size, false);
    fa_array ones = random_matrix(FA_F64, m, 1, 1, 1), zeros = matrix(FA_F64, 3, n, false);
    double *sums = (double *)zeros.data + n, *squares = sums + n, pivot = 0, dot = 0, worst = 0;
    int64_t *rows = guarded(m * 8), groups[] = {0, m};
    EACH (i, m) {
        exact target = get(answer, 0, n);
        EACH (j, n) target += get(x, i, j) * get(answer, 0, j);
        EACH (j, size) put(right, 0, j, get(right, 0, j) + target * (j < n ? get(x, i, j) : 1));
        rows[i] = i;
    }
    const fa_training_api *api = &fa_training_table;
    fa_status status = api->moments(&(fa_moments_args){FA_F64, x, NULL, zeros.data, sums, squares});
    status |= api->gram(&(fa_gram_args){
        type, {.values = x}, zeros.data, ones.data, NULL, rows, groups, ones, gram});
    EACH (j, n) {
        note_error(&worst, type, get(gram, j, n), sums[j], m);
        note_error(&worst, type, get(gram, j, j), squares[j], m);
    }
    status |= api->cholesky(&(fa_cholesky_args){type, gram, 1e-6, &pivot});
    status |= api->solve(&(fa_solve_args){type, gram, right});
    worst = fmax(worst, difference(type, right, answer, 1));
    status |= api->blend(&(fa_blend_args){type, size, 2, -1, answer.data, answer.data,
                                          .out = right.data, .z = answer.data, .dot = &dot});
    exact norm = 0;
    EACH (j, size) norm += get(answer, 0, j) * get(answer, 0, j);
    note_error(&worst, type, dot, norm, norm);
    CHECK(!status && pivot > 0.1 && worst <= 64, "type %d, %td x %td: %g ULP", type, m, n, worst);
    release_all();
}

/* Sweeps end where the gradient of the penalised loss is 0. */
static void check_sweeps(ptrdiff_t m, ptrdiff_t n, ptrdiff_t k) {
    fa_array x = random_matrix(FA_F32, m, n, -0.3, 0.3), grad = matrix(FA_F32, k, n + 1, true);
    fa_array theta = matrix(FA_F32, k, n + 1, true), norms = matrix(FA_F64, m, 1, false);
    int64_t *labels = guarded(m * 8), *order = guarded(m * 8);
    EACH (i, m) {
        EACH (j, n) put(norms, i, 0, get(norms, i, 0) + get(x, i, j) * get(x, i, j));
        labels[i] = i % k;
        order[i] = i;
    }
    double totals[2] = {0}, loss, largest = 0;
    fa_sweep_args args = {.x = as_csr(x),
                          .labels = labels,
                          .norms = norms.data,
                          .l2 = 1,
                          .order = order,
                          .count = m,
                          .lines = theta.data,
                          .errors = guarded(m * k * 4),
                          .k = k,
                          .step = k,
                          .totals = totals};
    fa_status status = FA_OK;
    EACH (sweep, 30) status |= fa_training_table.sweep(&args);
    status |= fa_loss_and_grad(&(fa_loss_and_grad_args){.theta = theta,
                                                        .grad = grad,
                                                        .x = {.values = x},
                                                        .labels = labels,
                                                        .l2 = 1,
                                                        .loss = &loss});
    EACH (c, k)
        EACH (j, n) largest = fmax(largest, fabs((double)get(grad, c, j)));
    CHECK(!status && largest < 1e-4, "k = %td: a gradient of %g is left", k, largest);
    release_all();
}
