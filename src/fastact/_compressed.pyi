from fastact._arrays import Array

def first_bad_line(indptr: Array, indices: Array, width: int) -> int | None: ...
def transpose(
    indptr: Array,
    indices: Array,
    data: Array,
    new_indptr: Array,
    new_indices: Array,
    new_data: Array,
) -> None: ...
def column_moments(
    indptr: Array, indices: Array, data: Array, weights: Array | None, center: Array, sums: Array
) -> None: ...
def add_squared_norms(indptr: Array, data: Array, norms: Array) -> None: ...
