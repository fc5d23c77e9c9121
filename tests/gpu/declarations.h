/* For checking the lists in a driver's api.h against the real headers. */
#ifndef TESTS_GPU_DECLARATIONS_H
#define TESTS_GPU_DECLARATIONS_H

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_TYPE(result, name, parameters)                                                        \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), result parameters), #name);

#endif
