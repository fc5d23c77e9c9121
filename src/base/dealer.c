/* Seating threads, and handing them their tasks. */
#include "base/dealer.h"

static int64_t range_begin(const ek_dealing *how, int32_t team) {
    return ek_share_begin(how->tasks, how->threads, ek_first_seat(how, team));
}

void ek_begin_dealing(ek_dealer *dealer, ek_dealing how, ek_seat *seats) {
    how.teams = how.teams ? (int32_t)ek_min(how.teams, how.threads) : how.threads;
    *dealer = (ek_dealer){how, seats, false};
    for (int32_t seat = 0; seat < how.threads; seat++) {
        atomic_init(&seats[seat].next, ek_share_begin(how.tasks, how.threads, seat));
        atomic_init(&seats[seat].is_taken, false);
    }
}

static void visit_next_range(ek_hand *hand) {
    const ek_dealing *const how = &hand->dealer->how;
    const int32_t team = (hand->team + hand->visited++) % how->teams;
    hand->next = &hand->dealer->seats[ek_first_seat(how, team)].next;
    hand->end = range_begin(how, team + 1);
}

ek_hand ek_take_seat(ek_dealer *dealer, int32_t thread, int32_t place) {
    const ek_dealing *const how = &dealer->how;
    int32_t seat = place;
    while (how->threads > 1 && atomic_exchange(&dealer->seats[seat].is_taken, true))
        seat = (seat + 1) % how->threads;
    ek_hand hand = {dealer, thread, seat, .team = seat * how->teams / how->threads};
    visit_next_range(&hand);
    return hand;
}

/* A counter is read before it is written, so that those who look for work at the end do not take
 * each other's cache lines away. */
bool ek_take_task(ek_hand *hand, int64_t *task) {
    ek_dealer *const dealer = hand->dealer;
    while (*hand->next >= hand->end || (*task = atomic_fetch_add(hand->next, 1)) >= hand->end) {
        if (dealer->is_dry)
            return false;
        if (hand->visited == dealer->how.teams) {
            atomic_store_explicit(&dealer->is_dry, true, memory_order_relaxed);
            return false;
        }
        visit_next_range(hand);
    }
    return true;
}
