/* Queueing calls that a device has seen before as recordings: one command for a stretch of calls,
 * which costs the host next to nothing and leaves the device smaller gaps. */
#ifndef EK_RUNTIME_SCRIPT_REPLAY_H
#define EK_RUNTIME_SCRIPT_REPLAY_H

#include "backend/backend.h"

/* What is remembered of one list of plans: its latest few sets of addresses. */
typedef struct ek_replayer ek_replayer;

/* For `count` calls on a device that has a recorder. */
ek_status ek_replayer_create(const ek_device *device, int count, ek_replayer **replayer);

/* Queues the calls. They have the same plans and scalars each time, and one queue. Any number of
 * threads may do this at once. */
ek_status ek_replay(ek_replayer *replayer, const ek_planned_call *calls);

/* NULL is ignored. */
void ek_replayer_destroy(ek_replayer *replayer);

#endif
