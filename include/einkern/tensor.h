/* Managed tensors, whose elements move to wherever they are needed.
 *
 * A tensor is a view of some storage. The storage has at most one copy on the host and one on each
 * device, each allocated when it is first needed, and knows which of them are current. Give
 * ek_tensor_view() to any operation, in any context: it brings stale inputs to its device, queues
 * the work and returns. Nothing comes back to the host until it is accessed there.
 *
 * Any number of threads may read a storage at once. A write must not overlap in time with another
 * use of the same elements, as with any memory, but threads may write different elements at once,
 * in any contexts. A tensor may outlive the contexts that used it. */
#ifndef EINKERN_TENSOR_H
#define EINKERN_TENSOR_H

#include <einkern/contract.h>

typedef struct ek_tensor ek_tensor;

/* A dense row-major tensor with new storage, which has no copy yet and cannot be read before it is
 * written. If the first write covers only a part of the storage, the rest becomes zero. */
EK_API ek_status ek_tensor_create(ek_dtype dtype, int32_t rank, const int64_t *shape,
                                  ek_tensor **tensor);

/* A tensor over the caller's memory: the host's, or with EK_ON_DEVICE that of the context's device.
 * It is shared as by EK_SHARE, and its storage is all that lies between the view's lowest and
 * highest elements. When the last view of it is destroyed, release(user_data) is called, unless it
 * is NULL, after the device has finished its queued work. If this call fails, it is not. */
EK_API ek_status ek_tensor_wrap(ek_context *context, const ek_view *view,
                                void (*release)(void *user_data), void *user_data,
                                ek_tensor **tensor);

/* The storage lasts as long as any view of it, and queued work is not disturbed. NULL is ignored.
 */
EK_API void ek_tensor_destroy(ek_tensor *tensor);

/* The operand to give to an operation: it has the flag EK_MANAGED, and its `data` is the tensor. It
 * lasts until the tensor is resized or destroyed. For NULL it is a view that operations refuse. */
EK_API ek_view ek_tensor_view(const ek_tensor *tensor);

/* Each of the next four gives another tensor on the same storage, for ek_tensor_destroy(). A
 * negative axis counts from the end. A view that does not fit is EK_ERROR_SHAPE. */

/* `count` positions along one axis, from `start`, `step` apart. A negative start counts from the
 * end. The step may be negative, or 0 to repeat one position. */
EK_API ek_status ek_tensor_slice(const ek_tensor *tensor, int32_t axis, int64_t start,
                                 int64_t count, int64_t step, ek_tensor **view);

/* Axis i of the view is axes[i] of the tensor. NULL reverses the axes. */
EK_API ek_status ek_tensor_transpose(const ek_tensor *tensor, const int32_t *axes,
                                     ek_tensor **view);

/* The same elements in row-major order. It never copies, so it fails if the strides do not allow
 * the new shape, as after a transposition. Unlike in ek_expr_reshape(), no extent may be -1. */
EK_API ek_status ek_tensor_reshape(const ek_tensor *tensor, int32_t rank, const int64_t *shape,
                                   ek_tensor **view);

/* Any view that stays inside the storage. `offset` counts from the tensor's element (0, 0, ...). */
EK_API ek_status ek_tensor_restride(const ek_tensor *tensor, int32_t rank, const int64_t *shape,
                                    const int64_t *strides, int64_t offset, ek_tensor **view);

/* Gives a dense row-major tensor another shape and new storage; its views keep the old one. If it
 * has been written, its first elements in row-major order are copied, in the context, and any
 * further ones are zero. A tensor with other strides is EK_ERROR_SHAPE. */
EK_API ek_status ek_tensor_resize(ek_context *context, ek_tensor *tensor, int32_t rank,
                                  const int64_t *shape);

/* Sets every element of a view, managed or not, in the context of `options`. The value must suit
 * the type as an alpha must. */
EK_API ek_status ek_fill(const ek_view *output, ek_scalar value, const ek_options *options);

typedef enum ek_access {
    /* Brings the data over if that copy is stale. Fails if the storage was never written. */
    EK_READ = 1,
    /* Makes that copy the only current one, and transfers nothing: the caller will write every
     * element. On a view of a part of the storage it must keep the rest, as EK_READ_WRITE does. */
    EK_WRITE_ONLY = 2,
    /* As EK_READ, and makes the other copies stale. */
    EK_READ_WRITE = 3,
    /* As EK_READ_WRITE, for good: another library will read and write that copy between calls.
     * From now on an operation elsewhere fetches it first, and writes its own elements back.
     * Freeing a shared copy on a device waits for all of that device's queues. */
    EK_SHARE = 4
} ek_access;

/* Gives a plain view of the tensor in host memory, after waiting for whatever work it depends on.
 * The view lasts until that copy is dropped or the tensor is resized or destroyed. Access it anew
 * after any operation that uses the storage. A storage that is shared on a device can be accessed
 * for writing only there. */
EK_API ek_status ek_tensor_access(ek_tensor *tensor, ek_access access, ek_view *view);

/* The same on a context's device, for kernels of the caller's own. It does not wait: put them on
 * the queue of ek_context_get_queue(). The view has EK_ON_DEVICE, unless the device is the CPU. */
EK_API ek_status ek_tensor_access_on(ek_context *context, ek_tensor *tensor, ek_access access,
                                     ek_view *view);

typedef enum ek_copy_state { EK_ABSENT = 0, EK_STALE = 1, EK_CURRENT = 2 } ek_copy_state;

/* The state of the storage's copy on the host, or on a context's device. */
EK_API ek_status ek_tensor_get_state(const ek_tensor *tensor, ek_copy_state *state);
EK_API ek_status ek_tensor_get_state_on(ek_context *context, const ek_tensor *tensor,
                                        ek_copy_state *state);

/* Frees that copy, if there is one. Fails if it is the only current one, or is shared. */
EK_API ek_status ek_tensor_drop(ek_tensor *tensor);
EK_API ek_status ek_tensor_drop_on(ek_context *context, ek_tensor *tensor);

#endif
