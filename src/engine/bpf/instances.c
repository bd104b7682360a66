#include "engine/bpf/instances.h"

#include "base/vec.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdio.h>

enum {
    LOAD_WORD = BPF_LD | BPF_IMM | BPF_DW,
    LOG_SIZE = 16 * 1024 * 1024
};

struct functions {
    VEC_FIELDS(struct bpf_func_info);
};

static void fill_in(struct bpf_insn *code, size_t count, uint64_t placeholder, uint64_t value)
{
    for (size_t i = 0; i + 1 < count; i++) {
        if (code[i].code == LOAD_WORD && !code[i].src_reg && (uint32_t)code[i].imm == (uint32_t)placeholder &&
            (uint32_t)code[i + 1].imm == placeholder >> 32) {
            code[i].imm = (int32_t)value;
            code[i + 1].imm = (int32_t)(value >> 32);
        }
    }
}

/* The kernel wants a type for each function, and libbpf 1.1 does not tell which it gave. Any static
 * function's will do. */
static void list_functions(const struct btf *btf, const struct bpf_insn *code, size_t count,
                           struct functions *out)
{
    bool *starts = allocate_zeroed(count, sizeof *starts);
    for (size_t i = 0; i < count; i++)
        if ((code[i].code == LOAD_WORD && code[i].src_reg == BPF_PSEUDO_FUNC) ||
            (code[i].code == (BPF_JMP | BPF_CALL) && code[i].src_reg == BPF_PSEUDO_CALL))
            starts[(ptrdiff_t)i + 1 + code[i].imm] = true;
    vec_push(out,
             (struct bpf_func_info){0, (uint32_t)btf__find_by_name_kind(btf, "run_template", BTF_KIND_FUNC)});
    uint32_t callback = (uint32_t)btf__find_by_name_kind(btf, "round_awake", BTF_KIND_FUNC);
    for (uint32_t i = 1; i < count; i++)
        if (starts[i])
            vec_push(out, (struct bpf_func_info){i, callback});
    free(starts);
}

int instance_load(const struct bpf_object *object, struct instance instance)
{
    static const struct {
        const char *name;
        enum bpf_prog_type type;
        enum bpf_attach_type attach_type;
    } kinds[ENTRY_COUNT] = {
        [ENTRY_TRACEPOINT] = {"glim_tracepoint", BPF_PROG_TYPE_TRACEPOINT, 0},
        [ENTRY_KPROBE] = {"glim_kprobe", BPF_PROG_TYPE_KPROBE, 0},
        [ENTRY_SAMPLE] = {"glim_sample", BPF_PROG_TYPE_PERF_EVENT, 0},
        [ENTRY_DIRECT] = {"glim_direct", BPF_PROG_TYPE_RAW_TRACEPOINT, 0},
        [ENTRY_RAW_TRACEPOINT] = {"glim_raw", BPF_PROG_TYPE_RAW_TRACEPOINT, 0},
        [ENTRY_FENTRY] = {"glim_fentry", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY},
        [ENTRY_FEXIT] = {"glim_fexit", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT},
    };
    const struct bpf_program *template = bpf_object__find_program_by_name(object, "run_template");
    size_t count = bpf_program__insn_cnt(template);
    struct bpf_insn *code = allocate_zeroed(count, sizeof *code);
    memcpy(code, bpf_program__insns(template), count * sizeof *code);
    fill_in(code, count, PLACEHOLDER_ENTRY, instance.entry);
    fill_in(code, count, PLACEHOLDER_COOKIE, instance.cookie);
    struct functions functions = {0};
    list_functions(bpf_object__btf(object), code, count, &functions);

    char *log = getenv("GLIM_LIBBPF_LOG") ? allocate_zeroed(LOG_SIZE, 1) : NULL;
    LIBBPF_OPTS(
        bpf_prog_load_opts, options,
        .expected_attach_type = instance.multi ? BPF_TRACE_KPROBE_MULTI : kinds[instance.entry].attach_type,
        .attach_btf_id = instance.function, .prog_btf_fd = (uint32_t)bpf_object__btf_fd(object),
        .func_info = functions.items, .func_info_cnt = (uint32_t)functions.count,
        .func_info_rec_size = sizeof *functions.items, .log_buf = log, .log_size = log ? LOG_SIZE : 0);
    int program = bpf_prog_load(kinds[instance.entry].type, kinds[instance.entry].name, "Dual MIT/GPL", code,
                                count, &options);
    if (log)
        fputs(log, stderr);
    free(log);
    free(code);
    vec_free(&functions);
    errno = program < 0 ? -program : 0;
    return program;
}
