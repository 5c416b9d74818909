#pragma once
#include <stddef.h>

/* Aligned to a cache line; null if there is no room. Release it with fa_free. */
void *fa_allocate(ptrdiff_t count, size_t size);
