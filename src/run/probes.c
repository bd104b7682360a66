/* Placing probes, and switching their groups on and off. */
#include "base/clock.h"
#include "run/session_state.h"

enum {
    REFUSALS_SHOWN = 3
};

#define CHECK_PERIOD (250 * MILLISECOND)

struct refusals {
    size_t count;
    bool quiet;
    struct error first;
};

static void note_refusal(void *context, const struct kernel_site *site, const char *why)
{
    struct refusals *refusals = context;
    if (!refusals->count++)
        error_set(&refusals->first, "cannot probe %s: %s", site->point.name, why);
    else if (refusals->count <= REFUSALS_SHOWN && !refusals->quiet)
        say("cannot probe %s: %s", site->point.name, why);
}

static bool place_in_kernel(struct session *session, uint32_t group, bool again, struct error *error)
{
    size_t sites = 0;
    vec_each (site, &session->plan->kernel_sites)
        sites += site->group == group;
    struct refusals refusals = {.quiet = again};
    if (!sites)
        return true;
    if (!session->operations->attach_kernel(session->engine, group, note_refusal, &refusals, error))
        return false;
    if (refusals.count == sites)
        return fail(error, "%s", refusals.first.text);
    if (refusals.count && !again)
        say("%s; going on without %zu of %zu kernel probes", refusals.first.text, refusals.count, sites);
    return true;
}

static const struct site *first_site(const struct plan_module *planned, const struct session *session,
                                     int64_t group)
{
    vec_each (site, &planned->sites)
        if (group < 0 ? session->groups[site->group].on : site->group == group)
            return site;
    return NULL;
}

/* A file that is no target's own, a library, is probed in every target that maps it. */
static bool runs(const struct targets *targets, const struct target *target, const struct module *module)
{
    vec_each (other, &targets->all)
        if (other->module == module && target->module != module)
            return false;
    return !target->exited;
}

static bool place_group(struct session *session, uint32_t group, bool again, struct error *error)
{
    const struct targets *targets = session->setup->targets;
    vec_each (planned, &session->plan->modules) {
        if (!first_site(*planned, session, group))
            continue;
        if (targets->everything && !session->operations->attach(session->engine, group, *planned, 0, error))
            return false;
        vec_each (target, &targets->all)
            if (runs(targets, target, (*planned)->module) &&
                !session->operations->attach(session->engine, group, *planned, target->process.pid, error))
                return fail_context(error, "process %d", target->process.pid);
    }
    return place_in_kernel(session, group, again, error);
}

/* The kernel accepts probes that it then does not place, and some kinds of exec lose them. */
static bool lacks_probes(const struct session *session, const struct target *target)
{
    vec_each (planned, &session->plan->modules) {
        const struct site *site =
            target->module && (*planned)->module == target->module ? first_site(*planned, session, -1) : NULL;
        const struct image *image = site ? target->module->image : NULL;
        GElf_Ehdr header;
        uint8_t byte;
        if (image && gelf_getehdr(image->elf, &header) &&
            process_read_code(&target->process, header.e_entry, site->address, &byte))
            return byte != image->arch->breakpoint && byte == *image_bytes(image, site->address, 1);
    }
    return false;
}

bool probes_place(struct session *session, struct error *error)
{
    const struct targets *targets = session->setup->targets;
    if (session->plan->kernel_sites.count && targets->everything &&
        !session->operations->admit(session->engine, 0, false, error))
        return false;
    vec_each (target, &targets->all) {
        if (session->plan->kernel_sites.count &&
            !session->operations->admit(session->engine, target->process.pid, target->process.command != NULL,
                                        error))
            return false;
        if (session->items.spaces)
            spaces_watch(session->items.spaces, target->process.pid);
    }
    session->groups[0].used = true;
    vec_each (probe, &session->plan->probes)
        session->groups[(*probe)->group].used = true;
    for (uint32_t group = 0; group < GROUP_LIMIT; group++) {
        session->groups[group].on = session->groups[group].used;
        if (session->groups[group].used && !place_group(session, group, false, error))
            return false;
    }
    vec_each (target, &targets->all)
        if (!target->process.command && lacks_probes(session, target))
            return fail(
                error,
                "the probes did not take in process %d: it no longer runs %s as that file is now; try again",
                target->process.pid, target->process.path);
    return true;
}

void probes_check(struct session *session, uint64_t now)
{
    if (now < MAX(session->checked_at, session->start) + CHECK_PERIOD || session->warned_of_exec)
        return;
    session->checked_at = now;
    vec_each (target, &session->setup->targets->all) {
        if (!target->exited && lacks_probes(session, target)) {
            say("process %d has lost its probes, as happens when a thread other than the first calls exec; "
                "start glim again",
                target->process.pid);
            session->warned_of_exec = true;
        }
    }
}

static void set_on(struct session *session, uint32_t number, bool on, uint64_t now)
{
    struct group *group = &session->groups[number];
    group->time_on += group->on && group->since ? now - group->since : 0;
    group->on = on;
    group->since = now;
    session->operations->set_since(session->engine, number, on ? now : 0);
}

void probes_switch_all(struct session *session, bool on)
{
    uint64_t now = on ? session->start : session->end;
    for (uint32_t group = 0; group < GROUP_LIMIT; group++)
        if (session->groups[group].used)
            set_on(session, group, on, now);
}

bool probes_arm(struct session *session, uint32_t group)
{
    struct error error;
    if (!place_group(session, group, true, &error)) {
        session->operations->remove(session->engine, group);
        return false;
    }
    set_on(session, group, true, monotonic_now());
    return true;
}

static bool is_of_group(void *context, uint32_t kind)
{
    const struct session *session = context;
    const struct question *question = session->setup->question;
    uint32_t id = (uint32_t)low_bits(kind, CARRIER_ID_BITS);
    return id && id <= question->carriers.count &&
           !session->groups[question->carriers.items[id - 1]->group].on;
}

/* The calls that are under way will not be seen to end, so they are forgotten. Group 0 has the probes on
 * panics, and starts anew so that they pass over such calls too. */
void probes_disarm(struct session *session, uint32_t group)
{
    uint64_t now = monotonic_now();
    set_on(session, group, false, now);
    set_on(session, 0, true, now);
    session->operations->remove(session->engine, group);
    calls_note_gap(&session->calls, group, now);
    effects_note_gap(session, group);
    if (session->setup->question->carriers.count)
        session->operations->drop_stashed(session->engine, is_of_group, session);
}

double probes_watched(const struct session *session, uint32_t number)
{
    const struct group *group = &session->groups[number];
    uint64_t now = session->end ? session->end : monotonic_now(),
             time_on = group->time_on + (group->on && !session->end ? now - group->since : 0);
    return time_on >= now - session->start ? 1 : (double)time_on / (double)(now - session->start);
}

uint64_t probes_hits(const struct session *session, const struct probe *probe)
{
    return probe->counter ? session->operations->counter(session->engine, probe->counter)
                          : session->hits[probe->index];
}
