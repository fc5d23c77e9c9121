/* The one check on views that may have to wait for named extents. */
#ifndef EK_OPS_LAZY_VIEWS_H
#define EK_OPS_LAZY_VIEWS_H

#include "ops/lazy/node.h"

/* Fails unless the first `count` positions of a tie are all inside an axis. */
ek_status ek_check_positions(ek_tie tie, int64_t count, int axis, int64_t extent);

#endif
