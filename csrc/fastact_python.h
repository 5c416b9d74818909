/* fastact from another Python extension, with nothing to link. Include this after Python.h, call
 * fa_import() once in each file that uses it, and then call through `fastact`:
 *
 *     fastact->map(&args);
 *
 * Only fa_import needs the GIL. */
#ifndef FASTACT_PYTHON_H
#define FASTACT_PYTHON_H

#include "fastact.h"

#define FA_CAPSULE "fastact._runtime.c_api"

static const fa_api *fastact;

/* Returns 0, or -1 with an exception set. */
static inline int fa_import(void) {
    PyObject *module = PyImport_ImportModule("fastact._runtime");
    if (!module) return -1;
    PyObject *capsule = PyObject_GetAttrString(module, "c_api");
    Py_DECREF(module);
    if (!capsule) return -1;
    const fa_api *table = (const fa_api *)PyCapsule_GetPointer(capsule, FA_CAPSULE);
    Py_DECREF(capsule);
    if (!table) return -1;
    if (table->abi_version != FA_ABI_VERSION) {
        PyErr_Format(PyExc_ImportError,
                     "this extension was built for version %d of fastact's C interface, but the "
                     "installed fastact has version %d: rebuild the extension",
                     FA_ABI_VERSION, table->abi_version);
        return -1;
    }
    fastact = table;
    return 0;
}

#endif
