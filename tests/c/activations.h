/* The element-wise and row kernels. */
#pragma once
#include "support.h"

static exact logistic(exact x) { return 1 / (1 + expl(-x)); }
static exact soft_plus(exact x) { return x > 0 ? x + log1pl(expl(-x)) : log1pl(expl(x)); }

static exact activation(int function, exact x, bool slope) {
    if (isnan(x)) return x;
    switch (function) {
    case FA_RELU: return slope ? x > 0 : fmaxl(x, 0);
    case FA_HARD_TANH: return slope ? fabsl(x) < 1 : fmaxl(-1, fminl(x, 1));
    case FA_TANH: return slope ? 4 * logistic(2 * x) * logistic(-2 * x) : tanhl(x);
    case FA_SIGMOID: return slope ? logistic(x) * logistic(-x) : logistic(x);
    case FA_SOFTPLUS: return slope ? logistic(x) : soft_plus(x);
    default: return slope ? logistic(-x) : -soft_plus(-x);
    }
}

static void check_elementwise(fa_type type, ptrdiff_t count) {
    const double specials[] = {0, 1, -1, INFINITY, -INFINITY, NAN, 1e-30, -87, -700, 3e38};
    fa_array x = matrix(type, 1, count, false), dy = random_matrix(type, 1, count, -1e6, 1e6);
    fa_array out = matrix(type, 1, count, false), grad = matrix(type, 1, count, false);
    EACH (j, count)
        put(x, 0, j,
            j % 50 == 3 ? specials[j / 50 % COUNT(specials)]
                        : uniform(-1, 1) * exp2(uniform(-6, 8)));
    for (int function = FA_RELU; function < FA_MAP_FUNCTIONS; function++)
        EACH (slope, 2) {
            fa_map_args args = {.precision = type, .function = function, .x = x, .out = out};
            if (slope) args.y = dy;
            double worst = 0, bound = function <= FA_HARD_TANH ? 0 : slope ? 8 : 3.5;
            fa_status status = fa_map(&args);
            EACH (j, count) {
                exact want =
                    activation(function, get(x, 0, j), slope) * (slope ? get(dy, 0, j) : 1);
                note_error(&worst, type, get(out, 0, j), want, want);
            }
            CHECK(!status && worst <= bound, "function %d, slope %td, type %d: %g ULP", function,
                  slope, type, worst);
        }
    EACH (j, count) put(dy, 0, j, j % 2);
    fa_status status = fa_map(&(fa_map_args){type, FA_BINARY_CROSS_ENTROPY, x, dy, out, grad});
    double worst = 0;
    EACH (j, count) {
        exact sign = j % 2 ? -1 : 1, z = sign * get(x, 0, j);
        note_error(&worst, type, get(out, 0, j), soft_plus(z), soft_plus(z));
        note_error(&worst, type, get(grad, 0, j), sign * logistic(z), logistic(z));
    }
    CHECK(!status && worst <= 8, "binary cross-entropy, type %d: %g ULP", type, worst);
    release_all();
}

static void check_half_precision(void) {
    enum { FINITE = 0x7c00 };
    uint16_t *halves = guarded(FINITE * 2), *back = guarded(FINITE * 2);
    EACH (i, FINITE) halves[i] = (uint16_t)i;
    fa_array wide = matrix(FA_F32, 1, FINITE, false);
    fa_map(&(fa_map_args){
        .function = FA_RELU, .x = fa_matrix(halves, FA_F16, 1, FINITE), .out = wide});
    fa_map(
        &(fa_map_args){.function = FA_RELU, .x = wide, .out = fa_matrix(back, FA_F16, 1, FINITE)});
    bool right = !memcmp(halves, back, FINITE * 2);
    EACH (i, FINITE)
        right &= get(wide, 0, i) ==
                 (i < 1024 ? ldexpl(i, -24) : ldexpl(1024 + i % 1024, (int)i / 1024 - 25));
    CHECK(right, "a half did not survive the round trip");
    release_all();
}

/* logsumexp less the maximum, which it also gives. */
static exact log_total(fa_array x, ptrdiff_t row, exact *max) {
    ptrdiff_t best = 0;
    EACH (j, x.cols)
        if (get(x, row, j) > get(x, row, best)) best = j;
    exact others = 0;
    *max = get(x, row, best);
    EACH (j, x.cols)
        if (j != best) others += expl(get(x, row, j) - *max);
    return log1pl(others);
}

static void check_rows(fa_type type, ptrdiff_t rows, ptrdiff_t cols) {
    fa_array x = matrix(type, rows, cols, false);
    int64_t *labels = guarded(rows * 8);
    EACH (i, rows) {
        double offset = i % 5 == 4 ? -3000 : uniform(-50, 50), spread = exp2(uniform(-2, 6));
        EACH (j, cols) put(x, i, j, j % 7 == 5 ? -INFINITY : offset + uniform(-spread, spread));
        labels[i] = i % (cols < 5 ? cols : 5);
    }
    fa_array flipped = column_major_copy(x);
    const int functions[] = {FA_SOFTMAX, FA_LOG_SOFTMAX, FA_LOGSUMEXP, FA_CROSS_ENTROPY};
    EACH (f, COUNT(functions)) {
        int function = functions[f];
        bool has_out = function != FA_LOGSUMEXP, has_reduced = function >= FA_LOGSUMEXP;
        fa_rows_args args[2];
        fa_status status = FA_OK;
        EACH (order, 2) {
            args[order] = (fa_rows_args){.precision = type,
                                         .function = function,
                                         .x = order ? flipped : x,
                                         .labels = labels};
            if (has_out) args[order].out = matrix(type, rows, cols, order);
            if (has_reduced) args[order].reduced = matrix(type, rows, 1, false);
            status |= fa_rows(&args[order]);
        }
        CHECK(!status && same_values(args[0].out, args[1].out) &&
                  same_values(args[0].reduced, args[1].reduced),
              "function %d, type %d, %td x %td: the layouts differ", function, type, rows, cols);
        double worst = 0;
        EACH (i, rows) {
            exact max, total = log_total(x, i, &max);
            EACH (j, has_out ? cols : 0) {
                exact logp = get(x, i, j) - max - total;
                bool is_label = function == FA_CROSS_ENTROPY && j == labels[i];
                exact want = function == FA_LOG_SOFTMAX ? logp
                             : is_label                 ? expm1l(logp)
                                                        : expl(logp);
                note_error(&worst, type, get(args[0].out, i, j), want, want);
            }
            exact want =
                function == FA_LOGSUMEXP ? max + total : max - get(x, i, labels[i]) + total;
            if (has_reduced)
                note_error(&worst, type, get(args[0].reduced, i, 0), want,
                           has_out ? want : fmaxl(fabsl(want), fabsl(max)));
        }
        CHECK(worst <= 8, "function %d, type %d, %td x %td: %g ULP", function, type, rows, cols,
              worst);
    }
    release_all();
}
