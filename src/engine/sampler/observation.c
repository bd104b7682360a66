#include "engine/sampler/observation.h"

#include "engine/sampler/layout.h"

struct task_record {
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
};

struct name_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

/* Marks divide the chain into the kernel's part and the user's. */
static void read_calls(const uint64_t *calls, size_t count, struct observation *out)
{
    for (size_t i = 0, end; i < count; i = end) {
        for (end = i + 1; end < count && calls[end] < (uint64_t)PERF_CONTEXT_MAX;)
            end++;
        if (calls[i] == (uint64_t)PERF_CONTEXT_KERNEL) {
            out->kernel = calls + i + 1;
            out->kernel_count = end - i - 1;
        } else if (calls[i] == (uint64_t)PERF_CONTEXT_USER) {
            out->user.chain = calls + i + 1;
            out->user.chain_count = end - i - 1;
        }
    }
}

static void read_sample(const struct queued *record, struct observation *out)
{
    static const uint8_t order[SAMPLED_REGISTERS] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, REG_SP, REG_IP,
                                                     R8,  R9,  R10, R11, R12, R13, R14, R15};
    const size_t words = record->size / sizeof *record->words;
    if (words <= SAMPLE_CALLS || record->words[SAMPLE_CALL_COUNT] >= words - SAMPLE_CALLS)
        return;
    out->kind = SEEN_STACK;
    out->period = record->words[SAMPLE_PERIOD];
    out->user.pid = out->pid;
    read_calls(record->words + SAMPLE_CALLS, record->words[SAMPLE_CALL_COUNT], out);
    const size_t abi = SAMPLE_CALLS + record->words[SAMPLE_CALL_COUNT], stack = abi + SAMPLED_REGISTERS + 2;
    if (record->words[abi] == PERF_SAMPLE_REGS_ABI_NONE || stack > words)
        return;
    for (size_t i = 0; i < SAMPLED_REGISTERS; i++)
        out->registers[order[i]] = record->words[abi + 1 + i];
    out->user.registers = out->registers;
    out->user.start = out->registers[REG_SP];
    out->user.bytes = (const uint8_t *)(record->words + stack);
    if (record->words[abi] == PERF_SAMPLE_REGS_ABI_64)
        out->user.size = (words - stack) * sizeof *record->words;
}

static void read_task(const struct task_record *task, struct observation *out)
{
    out->kind = task->header.type == PERF_RECORD_FORK ? SEEN_BIRTH : SEEN_EXIT;
    out->pid = (pid_t)task->pid;
    out->tid = (pid_t)task->tid;
    out->parent_pid = (pid_t)task->parent_pid;
    out->parent_tid = (pid_t)task->parent_tid;
    out->news = (struct mapping_news){out->kind == SEEN_BIRTH ? NEWS_FORK : NEWS_EXIT, out->pid,
                                      .parent = out->parent_pid, .thread = out->tid};
}

static void read_name(const struct name_record *named, struct observation *out)
{
    const size_t room = named->header.size - sizeof *named;
    out->kind = named->header.misc & PERF_RECORD_MISC_COMM_EXEC ? SEEN_EXEC : SEEN_NAME;
    out->pid = (pid_t)named->pid;
    out->tid = (pid_t)named->tid;
    out->news = (struct mapping_news){.kind = NEWS_EXEC, .pid = out->pid};
    memcpy(out->name, named->name, strnlen(named->name, MIN(room, sizeof out->name - 1)));
}

void observation_read(const struct queued *record, struct observation *out)
{
    const struct perf_event_header *header = (const void *)record->words;
    const struct record_trailer *who =
        header->type == PERF_RECORD_SAMPLE
            ? (const void *)(header + 1)
            : (const void *)((const uint8_t *)header + record->size - sizeof *who);
    *out = (struct observation){
        .time = record->time, .event = who->event, .pid = (pid_t)who->pid, .tid = (pid_t)who->tid};
    switch (header->type) {
    case PERF_RECORD_SAMPLE:
        return read_sample(record, out);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return read_task((const void *)header, out);
    case PERF_RECORD_COMM:
        return read_name((const void *)header, out);
    case PERF_RECORD_MMAP2:
        out->kind = mapping_news_read(header, &out->news) ? SEEN_MAPPING : SEEN_NOTHING;
        break;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        out->kind = !(header->misc & PERF_RECORD_MISC_SWITCH_OUT)        ? SEEN_SWITCH_IN
                    : header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? SEEN_PREEMPTION
                                                                         : SEEN_SWITCH_OUT;
        break;
    case PERF_RECORD_LOST:
        out->kind = SEEN_LOSS;
        out->lost = record->words[2];
        break;
    case PERF_RECORD_THROTTLE:
        out->kind = SEEN_THROTTLE;
        break;
    default:
        break;
    }
}
