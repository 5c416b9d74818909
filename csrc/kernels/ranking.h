/* The best classes of each row of finite scores. Ties go to the lower index. */
#pragma once
#include "softmax.h"

INLINE outcome earliest_max(const entry *e) {
    return (outcome){.term = v_select(v_equal(e->x, e->row.max), -e->col, -V_INF)};
}
ROW_PASS(find_earliest_max, earliest_max, MAXIMISES)

/* Writes to the job's labels. */
static fa_status best_rows(row_block *b) {
    row_facts *f = &b->facts;
    reduce_rows(b, find_max, MAXIMISES, f->max);
    reduce_rows(b, find_earliest_max, MAXIMISES, f->shift);
    int64_t *best = block_operand(b, ROW_LABELS).data;
    for (ptrdiff_t i = 0; i < b->rows; i++)
        best[i] = f->shift[i] > -0x1p30f ? (int32_t)-f->shift[i] : 0;
    return FA_OK;
}

typedef struct {
    const real *scores;
    ptrdiff_t step;
    int64_t *heap; /* the worst of the best so far is at the root */
} ranking;

INLINE bool ranks_below(ranking r, int64_t a, int64_t b) {
    real first = r.scores[a * r.step], second = r.scores[b * r.step];
    return (first < second) | ((first == second) & (a > b));
}

INLINE void sift_down(ranking r, ptrdiff_t at, ptrdiff_t size, int64_t item) {
    for (ptrdiff_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && ranks_below(r, r.heap[child + 1], r.heap[child]);
        if (!ranks_below(r, r.heap[child], item)) break;
        r.heap[at] = r.heap[child];
    }
    r.heap[at] = item;
}

/* Leaves the indices of the best `count` of k scores in the heap's array, best first. */
static void rank_row(ranking r, ptrdiff_t k, ptrdiff_t count) {
    for (ptrdiff_t i = count - 1; i >= 0; i--) sift_down(r, i, count, i);
    real worst = r.scores[r.heap[0] * r.step];
    for (ptrdiff_t i = count; i < k; i++)
        if (r.scores[i * r.step] > worst) {
            sift_down(r, 0, count, i);
            worst = r.scores[r.heap[0] * r.step];
        }
    for (ptrdiff_t size = count - 1; size > 0; size--) {
        int64_t item = r.heap[size];
        r.heap[size] = r.heap[0];
        sift_down(r, 0, size, item);
    }
}
