/* The one check on views that may have to wait for named extents. */
#ifndef EK_OPS_EXPR_VIEWS_H
#define EK_OPS_EXPR_VIEWS_H

#include "compile/lower/node.h"

/* Fails unless the first `count` positions of a axis_map are all inside an axis. */
ek_status ek_check_positions(ek_axis_map axis_map, int64_t count, int axis, int64_t extent);

#endif
