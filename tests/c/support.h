/* Arrays that end at a guard page, a seeded generator, and checks against long double. */
#pragma once
#include "training.h"
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef long double exact;

#define COUNT(array) (ptrdiff_t)(sizeof(array) / sizeof *(array))
#define EACH(i, count) for (ptrdiff_t i = 0; i < (count); i++)

static _Atomic int passed, failed;

#define CHECK(condition, ...)                                                                      \
    ((condition) ? (void)passed++                                                                  \
                 : (void)(failed++ < 20 && printf("%s:%d: ", __func__, __LINE__) &&                \
                          printf(__VA_ARGS__) && puts("")))

static uint64_t random_state = 1;

static double uniform(double low, double high) {
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return low + (high - low) * (double)(random_state >> 11) * 0x1p-53;
}

static struct {
    void *start;
    size_t size;
} mappings[64];
static int mapping_count;

/* Zeros whose last byte is the last before an unreadable page. They last until release_all. */
static void *guarded(ptrdiff_t bytes) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = ((size_t)bytes + page - 1) / page * page;
    char *start =
        mmap(NULL, usable + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED || mprotect(start + usable, page, PROT_NONE) ||
        mapping_count == COUNT(mappings))
        abort();
    mappings[mapping_count].start = start;
    mappings[mapping_count++].size = usable + page;
    return start + usable - bytes;
}

static void release_all(void) {
    while (mapping_count--) munmap(mappings[mapping_count].start, mappings[mapping_count].size);
    mapping_count = 0;
}

static fa_array matrix(fa_type type, ptrdiff_t rows, ptrdiff_t cols, bool column_major) {
    fa_array a = fa_matrix(guarded(rows * cols * fa_type_size(type)), type, rows, cols);
    if (column_major) {
        a.row_stride = a.col_stride;
        a.col_stride *= rows;
    }
    return a;
}

static exact get(fa_array a, ptrdiff_t i, ptrdiff_t j) {
    const void *at = (char *)a.data + i * a.row_stride + j * a.col_stride;
    return a.type == FA_F32 ? *(const float *)at : *(const double *)at;
}

static void put(fa_array a, ptrdiff_t i, ptrdiff_t j, exact value) {
    void *at = (char *)a.data + i * a.row_stride + j * a.col_stride;
    if (a.type == FA_F32)
        *(float *)at = (float)value;
    else
        *(double *)at = (double)value;
}

static fa_array random_matrix(fa_type type, ptrdiff_t rows, ptrdiff_t cols, double low,
                              double high) {
    fa_array a = matrix(type, rows, cols, false);
    EACH (i, rows)
        EACH (j, cols) put(a, i, j, uniform(low, high));
    return a;
}

static fa_array column_major_copy(fa_array a) {
    fa_array copy = matrix(a.type, a.rows, a.cols, true);
    EACH (i, a.rows)
        EACH (j, a.cols) put(copy, i, j, get(a, i, j));
    return copy;
}

static bool same_values(fa_array a, fa_array b) {
    bool same = true;
    EACH (i, a.rows)
        EACH (j, a.cols) same &= get(a, i, j) == get(b, i, j);
    return same;
}

static int digits(fa_type type) { return type == FA_F32 ? 24 : 53; }

/* Raises `worst` to the error of `got`, in units of the last place of `scale`. */
static void note_error(double *worst, fa_type type, exact got, exact want, exact scale) {
    exact least = type == FA_F32 ? 0x1p-126L : 0x1p-1022L;
    if (got == want || (isnan(got) && isnan(want)) || (fabsl(want) < least && fabsl(got) <= least))
        return;
    double error = (double)(fabsl(got - want) /
                            ldexpl(1, ilogbl(fmaxl(fabsl(scale), least)) + 1 - digits(type)));
    if (!(error <= *worst)) *worst = isnan(error) ? INFINITY : error;
}
