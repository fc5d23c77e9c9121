/* Gradients of an einsum, which in a tensor network are the environments of its tensors.
 *
 * For y = einsum(x[0], x[1], ...) and a cotangent g of y's shape, the gradient for x[i] is the
 * derivative of the sum of g * y by each element of x[i]. One pass up the tree of pairwise steps
 * and one pass down give the value and any of the gradients, for at most three times the value's
 * arithmetic. If what the way down needs is over the memory limit, the network is sliced or parts
 * of it are computed again, whichever costs less. */
#ifndef EINKERN_GRADIENTS_H
#define EINKERN_GRADIENTS_H

#include <einkern/plan.h>

/* The tensors of a call besides its inputs. At least one result must be asked for.
 *
 * Results may have any types and strides, and are overwritten. Unlike other outputs, each must lie
 * apart from all other tensors of the call: no other may reach between its lowest and its highest
 * element.
 *
 * If the only result is one gradient, its input is not read, and if it is the value, the cotangent
 * is not. The data of that tensor may then be NULL. */
typedef struct ek_gradient_views {
    const ek_view *cotangent; /* NULL: all ones, which for a scalar gives its own gradients */
    const ek_view *value;     /* where y goes; NULL if it is not wanted */
    /* For each input, where its gradient goes, with the input's shape; or NULL. A gradient is 0
     * beside the diagonal that a repeated label takes, and summed over an axis that broadcasts. */
    const ek_view *const *gradients;
    /* Of complex numbers. By default nothing is conjugated, as in JAX and in a tensor network. With
     * this, the gradients are those of the conjugated inputs, as in PyTorch. */
    bool conjugates;
    uint64_t reserved[4];
} ek_gradient_views;

/* The spec, the inputs and the options are as for ek_einsum() and ek_einsum_labels(), but there is
 * no alpha, beta or exponent, and no result is bool. */
EK_API ek_status ek_einsum_gradients(const char *spec, int32_t count, const ek_view *inputs,
                                     const ek_gradient_views *views, const ek_options *options);
EK_API ek_status ek_einsum_labels_gradients(const ek_label_spec *spec, int32_t count,
                                            const ek_view *inputs, const ek_gradient_views *views,
                                            const ek_options *options);

/* Plans of those, as in plan.h. The strategy is "gradients". The FLOPs, the bytes of memory and the
 * slices are those of the whole. The steps and the logarithms are those of the value's order. */
EK_API ek_status ek_einsum_gradients_plan(const char *spec, int32_t count, const ek_view *inputs,
                                          const ek_gradient_views *views, const ek_options *options,
                                          ek_plan **plan);
EK_API ek_status ek_einsum_labels_gradients_plan(const ek_label_spec *spec, int32_t count,
                                                 const ek_view *inputs,
                                                 const ek_gradient_views *views,
                                                 const ek_options *options, ek_plan **plan);

/* Runs such a plan, as ek_plan_run() does others, on what would be the views' `data`. `gradients`
 * has a pointer for each input. Those for which the plan was given no view are ignored. */
EK_API ek_status ek_plan_run_gradients(const ek_plan *plan, const void *const *inputs,
                                       const void *cotangent, void *value, void *const *gradients,
                                       const ek_options *options);

#endif
