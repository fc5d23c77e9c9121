/* As much of the binary interface of XLA's FFI as the handler uses, in our own names, so that the
 * package is built without XLA. python/tests/frameworks/xla_layout.cpp checks it against XLA's
 * header. Each struct that begins with a size may have more fields at its end. */
#ifndef EINKERN_PYTHON_XLA_ABI_H
#define EINKERN_PYTHON_XLA_ABI_H

#include <stddef.h>
#include <stdint.h>

enum { XLA_MAJOR_VERSION = 0, XLA_MINOR_VERSION = 3, XLA_METADATA_EXTENSION = 1 };

enum { XLA_INVALID_ARGUMENT = 3, XLA_RESOURCE_EXHAUSTED = 8, XLA_INTERNAL = 13 };

enum { XLA_ARRAY_ATTRIBUTE = 1, XLA_SCALAR_ATTRIBUTE = 3, XLA_STRING_ATTRIBUTE = 4 };

enum {
    XLA_PRED = 1,
    XLA_S8,
    XLA_S16,
    XLA_S32,
    XLA_S64,
    XLA_U8,
    XLA_U16,
    XLA_U32,
    XLA_U64,
    XLA_F16,
    XLA_F32,
    XLA_F64,
    XLA_C64 = 15,
    XLA_BF16,
    XLA_C128 = 18
};

typedef struct {
    size_t size;
    void *extension;
    int major, minor;
} xla_version;

typedef struct {
    size_t size;
    xla_version version;
    uint32_t traits;
} xla_metadata;

/* With this in its frame, a handler is only asked to describe itself. */
typedef struct {
    size_t size;
    int type;
    void *next;
    xla_metadata *metadata;
} xla_extension;

typedef struct {
    size_t size;
    void *extension;
    int dtype;
    void *data;
    int64_t rank;
    int64_t *extents;
} xla_buffer;

typedef struct {
    size_t size;
    void *extension;
    int64_t count;
    int *kinds;
    xla_buffer **buffers;
} xla_buffers;

typedef struct {
    const char *bytes;
    size_t length;
} xla_string;

typedef struct {
    int dtype;
    void *value;
} xla_scalar;

typedef struct {
    int dtype;
    size_t count;
    void *values;
} xla_array;

/* Sorted by name. */
typedef struct {
    size_t size;
    void *extension;
    int64_t count;
    int *kinds;
    xla_string **names;
    void **values;
} xla_attributes;

typedef struct xla_error xla_error;

typedef struct {
    size_t size;
    void *extension;
    const char *message;
    int code;
} xla_error_request;

typedef struct {
    size_t size;
    void *extension, *execution, *stream;
} xla_stream_request;

typedef struct {
    size_t size;
    void *extension, *execution;
    int32_t ordinal;
} xla_ordinal_request;

typedef struct {
    size_t size;
    void *extension;
    xla_version version;
    const void *internal;
    xla_error *(*create_error)(xla_error_request *request);
    void (*before_stream[3])(void);
    xla_error *(*get_stream)(xla_stream_request *request);
    void (*before_ordinal[12])(void);
    xla_error *(*get_ordinal)(xla_ordinal_request *request);
} xla_api;

typedef struct {
    size_t size;
    xla_extension *extension;
    const xla_api *api;
    void *execution;
    int stage;
    xla_buffers arguments, results;
    xla_attributes attributes;
} xla_frame;

#endif
