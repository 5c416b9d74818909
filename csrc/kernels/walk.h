/* One pass over a tile of rows: the loops, tails and reductions of every row function.
 *
 * A tile is walked "along" (the lanes hold neighbours in one row) or "across" (each lane holds its
 * own row). Both add a long row's entries in one order, so that layout never changes the bits:
 * entry j belongs to strip j mod LANES, each strip is summed in groups of four, and the strips are
 * summed last. Short rows are always walked across, as a single strip. */
#pragma once
#include "../math/sum.h"
#include "views.h"

enum { SHORT_ROW = LANES < 8 ? 20 : LANES < 16 ? 40 : 52, BLOCK_ROWS = 2048 / sizeof(real) };

/* What a row function knows about each row between its passes. */
#define ROW_FACTS(X) X(max) X(base) X(rounder) X(floor) X(top) X(scale) X(shift) X(weight)

typedef struct {
#define AS_ARRAY(name) _Alignas(64) real name[BLOCK_ROWS];
    ROW_FACTS(AS_ARRAY)
    AS_ARRAY(sum)
    AS_ARRAY(count)
    AS_ARRAY(loss)
    AS_ARRAY(at_label)   /* the label's logit; later, what to add to its gradient */
    AS_ARRAY(label_keep) /* 0 where at_label is the whole gradient, else 1 */
    int64_t label[BLOCK_ROWS];
} row_facts;

typedef struct {
#define AS_VECTOR(name) vec name;
    ROW_FACTS(AS_VECTOR)
} row_vectors;

/* Constants of a whole call. */
typedef struct {
    real cooling[3];                /* factors whose product is 1 / temperature */
    real target_keep, target_floor; /* a smoothed target is y * keep + floor */
    real excluded;                  /* the result of an entry that takes no part */
} row_constants;

/* A line is a row when walking along, and a column when walking across. */
typedef struct {
    const real *x, *y;
    real *out, *terms; /* `terms` carries values between passes, and may be `out` */
    ptrdiff_t x_step, y_step, out_step, terms_step; /* between lines */
    ptrdiff_t rows, cols, first_col;
    uintptr_t
        upcoming[3]; /* the next x, y and out, prefetched in step with x unless the first is 0 */
    bool across, keeps_terms;
    row_constants constants;
} tile;

typedef struct {
    vec x, y, term, col;
    row_vectors row;
    row_constants constants;
} entry;

typedef struct {
    vec term, count, out;
} outcome;

typedef outcome (*row_formula)(const entry *);

enum {
    SUMS = 1,
    MAXIMISES = 2,
    COUNTS = 4,
    STORES = 8,       /* the outcome's `out`, to the tile's */
    KEEPS_TERMS = 16, /* or to its `terms`, if it keeps them */
    USES_Y = 32,
    USES_TERMS = 64,
    FETCHES_X = 128,
    FETCHES_Y = 2 * FETCHES_X,
    FETCHES_OUT = 4 * FETCHES_X
};

typedef struct {
    row_formula formula;
    int does;
    tile t;
} walker;

INLINE vec combine(const walker *w, vec a, vec b) { return w->does & SUMS ? a + b : v_max(a, b); }
INLINE vec neutral(const walker *w) { return w->does & SUMS ? V_ZERO : -V_INF; }

INLINE row_vectors facts_at(const row_facts *facts, ptrdiff_t row, bool across) {
#define LOAD_FACT(name) across ? v_load(facts->name + row) : v_splat(facts->name[row]),
    return (row_vectors){ROW_FACTS(LOAD_FACT)};
}

/* Applies the formula to 1, 2, 4 or 8 vectors, `gap` columns apart, and combines their terms; those
 * of a second four go to `second`. All loads come before all stores, which lets the compiler
 * interleave the vectors' long chains. */
INLINE vec visit(const walker *w, bool across, row_vectors facts, ptrdiff_t row, ptrdiff_t col,
                 ptrdiff_t gap, int vectors, int lanes, vec *count, vec *second) {
    const tile *t = &w->t;
    outcome results[8];
#define INDEX(line, i)                                                                             \
    (across ? (col + i * gap) * t->line##_step + row : row * t->line##_step + col + i * gap)
#define AT(line, i) (t->line + INDEX(line, i))
    if (w->does >= FETCHES_X && t->upcoming[0])
        UNROLLED (int i = 0; i < vectors; i += across ? 1 : 64 / V_BYTES)
            UNROLLED (int which = 0; which < 3; which++)
                if (w->does & FETCHES_X << which)
                    __builtin_prefetch(
                        (const void *)(t->upcoming[which] + (uintptr_t)INDEX(x, i) * sizeof(real)),
                        0, 2);
    UNROLLED (int i = 0; i < vectors; i++) {
        entry e = {.x = v_load_some(AT(x, i), lanes, V_ZERO),
                   .y = w->does & USES_Y ? v_load_some(AT(y, i), lanes, V_ZERO) : V_ZERO,
                   .term = w->does & USES_TERMS ? v_load_some(AT(terms, i), lanes, V_ZERO) : V_ZERO,
                   .col = (across ? V_ZERO : v_lane_index()) + (real)(t->first_col + col + i * gap),
                   .row = facts,
                   .constants = t->constants};
        results[i] = w->formula(&e);
    }
    UNROLLED (int i = 0; i < vectors; i++) {
        if (!across && !(__builtin_constant_p(lanes) && lanes == LANES)) {
            vmask inside = v_less(v_lane_index(), v_splat((real)lanes));
            results[i].term = v_select(inside, results[i].term, neutral(w));
            results[i].count = v_select(inside, results[i].count, V_ZERO);
        }
        if (w->does & STORES) v_store_some(AT(out, i), lanes, results[i].out);
    }
    if (w->does & KEEPS_TERMS && t->keeps_terms)
        UNROLLED (int i = 0; i < vectors; i++) v_store_some(AT(terms, i), lanes, results[i].out);
    UNROLLED (int distance = 1; distance < vectors && distance < 4; distance *= 2)
        UNROLLED (int i = 0; i < vectors; i += 2 * distance) {
            results[i].term = combine(w, results[i].term, results[i + distance].term);
            results[i].count += results[i + distance].count;
        }
    if (w->does & COUNTS)
        *count += vectors > 4 ? results[0].count + results[4].count : results[0].count;
    if (vectors > 4) *second = results[4].term;
    return results[0].term;
}

INLINE void accumulate(const walker *w, running_sum *total, vec term, bool is_first) {
    if (is_first)
        *total = (running_sum){term, V_ZERO};
    else if (w->does & SUMS)
        sum_add(total, term);
    else
        total->high = v_max(total->high, term);
}

INLINE vec settled(const walker *w, running_sum total) {
    return w->does & SUMS ? sum_value(total) : total.high;
}

/* Gives each strip's total in its lane. */
INLINE vec walk_row(const walker *w, row_vectors facts, ptrdiff_t row, vec *count) {
    ptrdiff_t col = 0, cols = w->t.cols;
    running_sum total = {neutral(w), V_ZERO};
    for (; w->does & KEEPS_TERMS && LANES == 16 && col + 8 * LANES <= cols; col += 8 * LANES) {
        vec second, first = visit(w, false, facts, row, col, LANES, 8, LANES, count, &second);
        accumulate(w, &total, first, false);
        accumulate(w, &total, second, false);
    }
    for (; col + 4 * LANES <= cols; col += 4 * LANES)
        accumulate(w, &total, visit(w, false, facts, row, col, LANES, 4, LANES, count, NULL),
                   false);
    if (col == cols) return settled(w, total);
    vec pair = neutral(w), rest = neutral(w);
    if (col + 2 * LANES <= cols) {
        pair = visit(w, false, facts, row, col, LANES, 2, LANES, count, NULL);
        col += 2 * LANES;
    }
    if (col + LANES <= cols) {
        rest = visit(w, false, facts, row, col, LANES, 1, LANES, count, NULL);
        col += LANES;
    }
    if (col < cols)
        rest = combine(w, rest,
                       visit(w, false, facts, row, col, 0, 1, (int)(cols - col), count, NULL));
    if (cols < 4 * LANES) return combine(w, pair, rest);
    accumulate(w, &total, combine(w, pair, rest), false);
    return settled(w, total);
}

/* These three turn LANES rows' strips into one vector with each row's total in its lane. */
OUTLINE void fold_max(real *to, vec strips[LANES]) { v_store(to, v_fold(strips, v_max)); }
OUTLINE void fold_count(real *to, vec strips[LANES]) { v_store(to, v_fold(strips, v_add)); }
OUTLINE void fold_sum(real *to, const vec strips[LANES]) {
    vec v[LANES];
    UNROLLED (int i = 0; i < LANES; i++) v[i] = strips[i];
    v_transpose(v, false);
    running_sum total = {v[0], V_ZERO};
    UNROLLED (int i = 1; i < LANES; i++) sum_add(&total, v[i]);
    v_store(to, sum_value(total));
}

INLINE void walk_along(const walker *w, const row_facts *facts, real *totals, real *counts) {
    for (ptrdiff_t first = 0; first < w->t.rows; first += LANES) {
        vec strips[LANES], strip_counts[LANES];
        int rows = (int)least(LANES, w->t.rows - first);
        if (rows < LANES)
            UNROLLED (int i = 0; i < LANES; i++) strips[i] = strip_counts[i] = V_ZERO;
        for (int i = 0; i < rows; i++) {
            vec count = V_ZERO;
            strips[i] = walk_row(w, facts_at(facts, first + i, false), first + i, &count);
            strip_counts[i] = count;
        }
        if (w->does & SUMS) fold_sum(totals + first, strips);
        if (w->does & MAXIMISES) fold_max(totals + first, strips);
        if (w->does & COUNTS) fold_count(counts + first, strip_counts);
    }
}

/* The next group of a strip, of up to four columns, for the rows in one vector. */
INLINE vec walk_group(const walker *w, row_vectors facts, ptrdiff_t row, int lanes, ptrdiff_t col,
                      ptrdiff_t gap, vec *count) {
    ptrdiff_t left = w->t.cols - col;
    if (left > 3 * gap) return visit(w, true, facts, row, col, gap, 4, lanes, count, NULL);
    vec pair = neutral(w);
    if (left > gap) {
        pair = visit(w, true, facts, row, col, gap, 2, lanes, count, NULL);
        if (left <= 2 * gap) return pair;
        col += 2 * gap;
    }
    return combine(w, pair, visit(w, true, facts, row, col, gap, 1, lanes, count, NULL));
}

INLINE void walk_short_rows(const walker *w, const row_facts *all_facts, ptrdiff_t row, int lanes,
                            real *totals, real *counts) {
    row_vectors facts = facts_at(all_facts, row, true);
    running_sum total = {neutral(w), V_ZERO};
    vec count = V_ZERO;
    for (ptrdiff_t col = 0; col < w->t.cols; col += 4)
        accumulate(w, &total, walk_group(w, facts, row, lanes, col, 1, &count), col == 0);
    if (w->does & (SUMS | MAXIMISES))
        v_store(totals + row, w->t.cols > 4 ? settled(w, total) : total.high);
    if (w->does & COUNTS) v_store(counts + row, count);
}

/* Goes through all the rows for each group of columns, which is the order of memory. */
INLINE void walk_long_rows(const walker *w, const row_facts *facts, real *totals, real *counts) {
    running_sum strip[BLOCK_ROWS / LANES], whole[BLOCK_ROWS / LANES];
    ptrdiff_t rows = w->t.rows, vectors = ceil_div(rows, LANES), gap = w->does & SUMS ? LANES : 1;
    vec *count = (vec *)counts;
    for (ptrdiff_t v = 0; v < vectors; v++) {
        strip[v] = whole[v] = (running_sum){neutral(w), V_ZERO};
        if (w->does & COUNTS) count[v] = V_ZERO;
    }
    for (ptrdiff_t first = 0; first < least(gap, w->t.cols); first++) {
        for (ptrdiff_t col = first; col < w->t.cols; col += 4 * gap)
            for (ptrdiff_t v = 0; v < vectors; v++) {
                row_vectors own = facts_at(facts, v * LANES, true);
                if (w->does &
                    SUMS) /* the CPU does not foresee the leap to the strip's next group */
                    UNROLLED (int i = 4; i < 8; i++)
                        __builtin_prefetch(
                            (const void *)((uintptr_t)w->t.x +
                                           (uintptr_t)((col + i * gap) * w->t.x_step + v * LANES) *
                                               sizeof(real)),
                            0, 2);
                vec term =
                    v < rows / LANES
                        ? walk_group(w, own, v * LANES, LANES, col, gap, count + v)
                        : walk_group(w, own, v * LANES, (int)(rows % LANES), col, gap, count + v);
                if (w->does & (SUMS | MAXIMISES)) accumulate(w, &strip[v], term, col == first);
            }
        if (w->does & SUMS)
            for (ptrdiff_t v = 0; v < vectors; v++) sum_add(&whole[v], sum_value(strip[v]));
    }
    if (w->does & (SUMS | MAXIMISES))
        for (ptrdiff_t v = 0; v < vectors; v++)
            v_store(totals + v * LANES, w->does & SUMS ? sum_value(whole[v]) : strip[v].high);
}

INLINE void walk_across(const walker *w, const row_facts *facts, real *totals, real *counts) {
    if (w->t.first_col + w->t.cols > SHORT_ROW) {
        walk_long_rows(w, facts, totals, counts);
        return;
    }
    ptrdiff_t row = 0, rows = w->t.rows;
    for (; row + LANES <= rows; row += LANES) walk_short_rows(w, facts, row, LANES, totals, counts);
    if (row < rows) walk_short_rows(w, facts, row, (int)(rows - row), totals, counts);
}

/* A pass leaves each row's total in `totals`, and its count in `counts`. */
typedef void (*row_pass)(const tile *, row_facts *, real *totals, real *counts);

#define ROW_PASS(name, formula, does)                                                              \
    OUTLINE void name(const tile *t, row_facts *facts, real *totals, real *counts) {               \
        const walker w = {formula, does, *t};                                                      \
        if (t->across)                                                                             \
            walk_across(&w, facts, totals, counts);                                                \
        else                                                                                       \
            walk_along(&w, facts, totals, counts);                                                 \
    }
