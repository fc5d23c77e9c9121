/* Counting a run's progress, and calling the caller's callback with it. */
#include "backend/cpu/threads/progress.h"

#include "backend/cpu/sizes.h"

ek_reporter ek_begin_reporting(ek_progress *run, const ek_device *device, int64_t work,
                               int32_t index) {
    const double polls = (double)work / (double)ek_size_value(&device->sizes, CPU_PROGRESS_WORK);
    const int64_t poll_volume =
        polls > 1 ? (int64_t)((double)run->volume / polls) : run->volume + 1;
    /* The library's pool runs index 0 on the calling thread, so that one polls. A caller's
     * parallel-for might run index 0 last, so there the first thread to arrive polls. */
    const bool is_poller =
        device->parallel_for ? !atomic_exchange(&run->has_poller, true) : index == 0;
    return (ek_reporter){run, is_poller, poll_volume, poll_volume, 0};
}

/* Those that do not poll add to the shared count only as often as it is polled on one thread. */
bool ek_report(ek_reporter *reporter, int64_t volume) {
    ek_progress *const run = reporter->run;
    reporter->uncounted += volume;
    if (!reporter->polls && reporter->uncounted < reporter->poll_volume)
        return !run->is_cancelled;
    const int64_t done =
        atomic_fetch_add(&run->volume_done, reporter->uncounted) + reporter->uncounted;
    reporter->uncounted = 0;
    if (reporter->polls && done >= reporter->next_poll) {
        reporter->next_poll = done + reporter->poll_volume;
        const double fraction = (double)done / (double)run->volume;
        if (!run->callback(run->callback_data, fraction < 1 ? fraction : 1))
            run->is_cancelled = true;
    }
    return !run->is_cancelled;
}
