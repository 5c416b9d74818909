/* A cursor that the matrix kernels advance as they compute, so that the next block of X arrives
 * from memory while this one is worked on. */
#pragma once

typedef struct {
    uintptr_t at, step; /* with no step it does nothing */
} lookahead;

#define MOST_LOOKAHEAD_STEP 128

INLINE void look_ahead(lookahead *ahead) {
    if (!ahead->step) return;
    __builtin_prefetch((const void *)ahead->at, 0, 2);
    __builtin_prefetch((const void *)(ahead->at + ahead->step / 2), 0, 2);
    ahead->at += ahead->step;
}

/* A cursor for a thread that covers steps `skipped` onward. */
INLINE lookahead skip_ahead(lookahead ahead, ptrdiff_t skipped) {
    return (lookahead){ahead.at + ahead.step * (uintptr_t)skipped, ahead.step};
}
