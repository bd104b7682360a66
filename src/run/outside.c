#include "run/outside.h"

#include "base/clock.h"
#include "event/items.h"
#include "run/review.h"
#include "run/signals.h"
#include "vm/native.h"

#include <errno.h>
#include <poll.h>
#include <sys/uio.h>

struct sampler {
    const struct session_setup *setup;
    struct output output;
    struct view *view;
    struct item_reader items;
    struct decoder decoder;
    struct vm_host host;
    uint64_t registers[REG_COUNT];
    const struct process *process;
};

static bool show(void *context, const uint8_t *bytes, size_t size)
{
    struct sampler *sampler = context;
    const struct vm_record *record = (const struct vm_record *)bytes;
    const struct action *action = &sampler->setup->plan->actions.items[record->action];
    decoder_start(&sampler->decoder, action, bytes, size);
    struct event event = {.kind = EVENT_SAMPLE,
                          .time = record->time,
                          .is_go = action->module->module->go != NULL,
                          .values = items_decode(&sampler->items, &sampler->decoder, action->effect, 0)};
    sampler->view->operations->event(sampler->view, &event);
    return true;
}

/* Otherwise every value would only show as unreadable. */
static bool find_bias(struct sampler *sampler, const struct roster_member *member, struct error *error)
{
    const struct module *module = sampler->setup->plan->modules.items[0]->module;
    const struct holding *holding =
        member_holding(member, files_of_module(&sampler->setup->targets->files, module));
    char byte;
    if (!holding || process_vm_readv(member->vitals.thread, &(struct iovec){&byte, 1}, 1,
                                     &(struct iovec){(void *)holding->start, 1}, 1, 0) != 1)
        return fail(error, "no permission to read the memory of process %d; run glim as root, with sudo",
                    member->pid);
    vec_each (segment, &module->image->segments)
        if (segment->executable && segment->offset < holding->offset + (holding->end - holding->start) &&
            holding->offset < segment->offset + segment->size)
            sampler->registers[REG_IP] =
                holding->start - holding->offset + segment->offset - segment->address;
    return true;
}

static bool has_variable(const struct image *image, const char *name)
{
    const struct symbol *symbol = image ? image_symbol(image, name) : NULL;
    return symbol && !symbol->function;
}

static struct file *file_with(const struct roster_member *member, struct file *program,
                              const struct node *node)
{
    if (!node)
        return NULL;
    if (node->kind != NODE_NAME) {
        struct file *file = NULL;
        for (const struct node *operand = node->a; operand && !file; operand = operand->next)
            file = file_with(member, program, operand);
        return file ? file : file_with(member, program, node->b);
    }
    vec_each (symbol, &program->module->image->objects)
        if (strstr(symbol->name, node->text))
            return program;
    vec_each (holding, &member->holdings)
        if (has_variable(file_image(holding->file), node->text))
            return holding->file;
    return NULL;
}

struct module *outside_choose_file(struct targets *targets, const struct node *expression,
                                   struct error *error)
{
    if (!targets_single_out(targets, error)) {
        error_add_context(error, "without --at, peek reads one running process, so name it with -p PID");
        return NULL;
    }
    struct file *program = targets->all.items->program;
    if (!files_read(&targets->files, program, error))
        return NULL;
    struct file *file = file_with(targets->roster.members.items[0], program, expression);
    file = file ? file : program;
    struct module *module = files_read(&targets->files, file, error);
    file->is_chosen = true;
    if (!module || !review_debug_files(&targets->files, false, error))
        return NULL;
    review_say_file_notices(&targets->files);
    return module;
}

static bool nap(const struct sampler *sampler, int signals, uint64_t pause)
{
    struct pollfd waits[] = {{.fd = signals, .events = POLLIN},
                             {.fd = sampler->process->pidfd, .events = POLLIN},
                             {.fd = sampler->output.fd}};
    int ready = ppoll(waits, COUNT_OF(waits),
                      &(struct timespec){(time_t)(pause / SECOND), (long)(pause % SECOND)}, NULL);
    if (waits[1].revents)
        say("process %d has exited", sampler->process->pid);
    return ready <= 0;
}

static bool sleep_until(const struct sampler *sampler, int signals, uint64_t time)
{
    const uint64_t longest = sampler->setup->showing.web ? 50 * MILLISECOND : UINT64_MAX;
    do {
        sampler->view->operations->advance(sampler->view, monotonic_now());
        if (!nap(sampler, signals, MIN(time - MIN(time, monotonic_now()), longest)))
            return false;
    } while (monotonic_now() < time);
    return true;
}

static void sample(struct sampler *sampler, uint32_t pc, int signals)
{
    const struct session_setup *setup = sampler->setup;
    struct run_start start = targets_describe(setup->targets, setup->argv);
    const uint64_t deadline = setup->duration ? start.time + setup->duration : UINT64_MAX;
    sampler->view->room = !setup->sampling ? 1 : setup->count ? setup->count : UINT64_MAX;
    sampler->view->operations->start(sampler->view, &start);
    for (uint64_t due = start.time;;) {
        vm_native_run(&sampler->host, pc, sampler->registers);
        output_drain(&sampler->output, -1, signals);
        due = MAX(due + setup->sampling, monotonic_now());
        if (!sampler->view->room || sampler->output.failure || due > deadline ||
            !sleep_until(sampler, signals, due))
            break;
    }
    /* The one process was all of its container, whose cgroup goes only a moment later. */
    const bool is_gone = setup->targets->mortal && setup->sampling &&
                         poll(&(struct pollfd){sampler->process->pidfd, POLLIN, 0}, 1, 0) > 0;
    sampler->view->operations->finish(sampler->view, &(struct run_summary){.target_gone = is_gone});
}

bool outside_run(const struct session_setup *setup, uint32_t pc, struct error *error)
{
    const struct plan *plan = setup->plan;
    const struct target *target = setup->targets->all.items;
    const struct roster_member *member = setup->targets->roster.members.items[0];
    struct sampler sampler = {.setup = setup, .process = &target->process};
    sampler.host = (struct vm_host){.code = plan->code.items,
                                    .code_size = plan->code.count,
                                    .limits = plan->machine_limits,
                                    .pid = target->process.pid,
                                    .tid = member->vitals.thread,
                                    .send = show,
                                    .context = &sampler};
    CLEANUP(close_fd) int signals = signals_catch(error);
    if (signals < 0 || !find_bias(&sampler, member, error) ||
        !output_open(&sampler.output, setup->showing.output, error))
        return false;
    sampler.view = showing_view(&setup->showing, &sampler.output);
    item_reader_init(&sampler.items, plan, setup->question, &setup->targets->files);
    decoder_init(&sampler.decoder, plan);
    sample(&sampler, pc, signals);
    decoder_free(&sampler.decoder);
    item_reader_free(&sampler.items);
    vm_native_free(&sampler.host);
    sampler.view->operations->close(sampler.view);
    return output_close(&sampler.output, error);
}
