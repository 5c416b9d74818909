# Only other Cython modules call this one; _results.pxd declares its functions.
