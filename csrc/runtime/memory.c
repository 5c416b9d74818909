#define _DEFAULT_SOURCE
#include "memory.h"
#include "../fastact.h"
#include <stdlib.h>
#ifdef __linux__
#include <sys/mman.h>
#endif

enum { CACHE_LINE = 64, PAGE = 4096, HUGE_PAGE = 2 << 20 };

/* Plain malloc with its pointer kept just below the block: aligned allocators miss the per-thread
 * caches, and differ between systems. */
void *fa_allocate(ptrdiff_t count, size_t size) {
    if (count < 0 || (size_t)count > (PTRDIFF_MAX - 2 * CACHE_LINE) / size) return NULL;
    size_t bytes = (size_t)count * size;
    char *raw = malloc(bytes + CACHE_LINE + sizeof raw);
    if (!raw) return NULL;
    char *block = raw + sizeof raw;
    block += -(uintptr_t)block % CACHE_LINE;
    ((void **)block)[-1] = raw;
#ifdef MADV_HUGEPAGE
    if (bytes >= 2 * HUGE_PAGE)
        madvise(block + -(uintptr_t)block % PAGE, bytes - PAGE, MADV_HUGEPAGE);
#endif
    return block;
}

void fa_free(void *memory) {
    if (memory) free(((void **)memory)[-1]);
}
