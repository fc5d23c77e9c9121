/* An empty module. threadpoolctl gives each shared library one `user_api`, and the package answers
 * to two, so it needs a second file: see _threadpoolctl.py. */
#include <Python.h>

PyMODINIT_FUNC PyInit__blas_alias(void);

PyMODINIT_FUNC PyInit__blas_alias(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "einkern._blas_alias"};
    return PyModuleDef_Init(&definition);
}
