/* What a profile says on standard error, and with --explain. */
#include "base/clock.h"
#include "base/escape.h"
#include "run/profile/state.h"

/* Less than this, or than a fifth of the whole, goes unsampled by chance. */
#define NOTABLE_PERIODS 10

static uint64_t frequency_of(const struct profile_setup *setup)
{
    return (SECOND + setup->period / 2) / setup->period;
}

static void write_target(struct text *out, const struct targets *targets)
{
    const size_t members = targets->roster.members.count;
    const struct process *first = targets->all.count ? &targets->all.items->process : NULL;
    if (targets->title)
        text_add(out, targets->title);
    else if (first && targets->all.count == 1 && first->pid)
        text_format(out, "process %d (%s)", first->pid, first->path);
    else if (first && targets->all.count == 1)
        text_add(out, first->path);
    else
        text_format(out, "%zu processes", targets->all.count);
    if (targets->roster.kind == ROSTER_FAMILY && !targets_command(targets))
        text_format(out, ", with descendants (%zu so far)", members - MIN(members, targets->all.count));
    else if (targets->title && targets->roster.kind != ROSTER_EVERYTHING)
        text_format(out, " (%zu process%s so far)", members, members == 1 ? "" : "es");
}

void notices_announce(const struct profile *profile)
{
    const struct sample_source *source = &profile->sampler.source;
    CLEANUP(text_free) struct text target = {0};
    write_target(&target, profile->setup->targets);
    if (!source->sees_kernel)
        say("time in the kernel is left out: this user may sample only user space; run glim as root to see "
            "it");
    if (profile->setup->period)
        say("profiling %s at %lu Hz, by %s", text_string(&target), frequency_of(profile->setup),
            source->name);
    else
        say("profiling %s off the CPU", text_string(&target));
}

/* Each new thread starts a whole period away from its first sample. */
static void report_unsampled(const struct profile *profile)
{
    const struct sampler *sampler = &profile->sampler;
    if (!sampler->source.counts_time || !sampler->source.sees_kernel || profile->covers_many ||
        !profile->view->room)
        return;
    const uint64_t used = sampler_tally(sampler).counted,
                   sampled = (profile->samples + profile->lost) * sampler->period;
    if (used > sampled + MAX(used / 5, NOTABLE_PERIODS * sampler->period))
        say("the samples stand for only %.0f%% of the CPU time, since very brief threads get none; raise -F, "
            "or name a cgroup",
            100.0 * (double)sampled / (double)used);
}

static void report_debug_data(const struct files *files)
{
    bool was_given_used = false;
    vec_each (file, &files->all) {
        if (!(*file)->module)
            continue;
        was_given_used |= (*file)->module->given_debug_file != NULL;
        vec_each (notice, &(*file)->module->notices)
            say("%s", *notice);
    }
    if (files->debug_files && !was_given_used)
        say("--debug-file fits none of the files that were sampled; check that it is of the same build");
}

void notices_conclude(struct profile *profile, const struct run_summary *summary)
{
    report_debug_data(&profile->setup->targets->files);
    report_unsampled(profile);
    if (profile->threads.stacks.kernel_is_hidden)
        say("the kernel hides its symbols from this user, so its frames are [kernel]; run glim as root, and "
            "see "
            "kernel.kptr_restrict");
    if (profile->threads.was_denied)
        say("some threads were already blocked, and /proc would not say where; run glim as root, with sudo");
    if (profile->refused > 1)
        say("%lu processes went unprofiled", profile->refused);
    if (profile->lost)
        say("to lose less, %s", profile->setup->period ? "lower -F" : "set a lower --budget, such as 5%");
    CLEANUP(text_free) struct text time = {0};
    duration_write(&time, profile->end - profile->start);
    if (profile->was_throttled)
        text_format(&time, ", of which %.1f%% was watched", 100 * summary->probes->watched);
    if (!profile->setup->quiet || profile->lost)
        say("%lu event%s, %lu lost, in %s; probes cost about %.1f%% of a core", profile->view->events,
            profile->view->events == 1 ? "" : "s", profile->lost, text_string(&time),
            100 * summary->overhead);
}

bool profile_explain(const struct profile_setup *setup, struct text *out, struct error *error)
{
    struct sampler sampler;
    CLEANUP(text_free) struct text target = {0};
    if (!sampler_plan(&sampler, setup->period, error))
        return false;
    const uint32_t copied = sampler.source.attributes.sample_stack_user;
    const uint64_t cost = sampler_cost(
        &sampler, (struct ring_tally){.samples = 1, .stack_bytes = copied, .others = setup->period ? 0 : 2});
    write_target(&target, setup->targets);
    text_add(out, "target   ");
    escape_plain(out, text_string(&target));
    text_format(out, "\nevent    %s, ", sampler.source.name);
    if (setup->period)
        text_format(out, "at %lu Hz while a thread is on a CPU\n", frequency_of(setup));
    else
        text_add(out, "each time that a thread leaves a CPU\n");
    text_format(out, "sample   registers, up to %u KB of the user stack, %s\n", copied / 1024,
                sampler.source.sees_kernel ? "and the kernel's stack" : "in user space only");
    text_format(out, "buffers  up to %zu KB on each of %zu CPUs\ncost     up to ", sampler.ring_size / 1024,
                sampler.cpus);
    duration_write(out, cost);
    if (setup->period)
        text_format(out, " a sample: %.2f%% of each busy CPU\n",
                    100.0 * (double)cost / (double)setup->period);
    else
        text_add(out, " a switch\n");
    if (setup->budget)
        text_format(out, "budget   %g%% of a core; beyond that, in bursts\n", 100 * setup->budget);
    return true;
}
