/* The kernel's catalogue, as far as it takes no privilege. Layouts are checked against the UAPI headers. */
#include "unit.h"

#include "base/match.h"
#include "target/kallsyms.h"
#include "target/kernel.h"
#include "target/tracepoint_format.h"

#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <netinet/tcp.h>
#include <unistd.h>

static void need_btf(void)
{
    if (access("/sys/kernel/btf/vmlinux", R_OK) != 0)
        skip();
}

static struct type *expect(const struct type *owner, const char *name, uint64_t offset, enum type_kind kind,
                           uint64_t size)
{
    const struct member *member = type_member(owner, name);
    assert_non_null(member);
    if (!member)
        abort();
    assert_int_equal(member->offset, offset);
    assert_int_equal(member->type->kind, kind);
    assert_int_equal(member->type->size, size);
    return member->type;
}

TEST(formats_need_no_btf_for_common_types)
{
    struct types types;
    struct btf_types source;
    types_init(&types, NULL);
    btf_types_init(&source, &types);
    struct type *record = tracepoint_format_parse(
        &source, "name: sample\nID: 7\nformat:\n"
                 "\tfield:int __syscall_nr;\toffset:8;\tsize:4;\tsigned:1;\n\n"
                 "\tfield:int dfd;\toffset:16;\tsize:8;\tsigned:0;\n"
                 "\tfield:pid_t pid;\toffset:24;\tsize:8;\tsigned:0;\n"
                 "\tfield:umode_t mode;\toffset:32;\tsize:8;\tsigned:0;\n"
                 "\tfield:const char *const * argv;\toffset:40;\tsize:8;\tsigned:0;\n"
                 "\tfield:char comm[TASK_COMM_LEN];\toffset:48;\tsize:16;\tsigned:0;\n"
                 "\tfield:__data_loc char[] name;\toffset:64;\tsize:4;\tsigned:0;\n"
                 "\tfield:dev_t dev;\toffset:68;\tsize:4;\tsigned:0;\n"
                 "\tfield:unsigned long args[6];\toffset:72;\tsize:48;\tsigned:0;\n"
                 "\tfield:const void * skb;\toffset:120;\tsize:8;\tsigned:0;\n"
                 "\tfield:struct file * file;\toffset:128;\tsize:8;\tsigned:0;\n"
                 "\tfield:;\toffset:1;\tsize:1;\n\tfield:int cut;\toffset:\nfield:]\n"
                 "print fmt: \"field:int no; offset:1; size:1;\"");
    assert_int_equal(record->count, 11);
    expect(record, "__syscall_nr", 8, TYPE_SIGNED, 4);
    expect(record, "dfd", 16, TYPE_SIGNED, 8);
    expect(record, "pid", 24, TYPE_UNSIGNED, 8);
    expect(record, "mode", 32, TYPE_UNSIGNED, 2);
    struct type *argument = type_target(&types, expect(record, "argv", 40, TYPE_POINTER, 8));
    assert_int_equal(type_target(&types, argument)->text, TEXT_CHARACTER);
    assert_int_equal(expect(record, "comm", 48, TYPE_ARRAY, 16)->target->text, TEXT_CHARACTER);
    assert_true(expect(record, "name", 64, TYPE_UNSIGNED, 4)->is_data_location);
    expect(record, "dev", 68, TYPE_UNSIGNED, 4);
    assert_int_equal(expect(record, "args", 72, TYPE_ARRAY, 48)->count, 6);
    expect(record, "skb", 120, TYPE_ADDRESS, 8);
    struct type *file = expect(record, "file", 128, TYPE_POINTER, 8);
    assert_false(source.tried);
    if (btf_types_load(&source))
        assert_non_null(type_member(type_target(&types, file), "f_inode"));
    btf_types_free(&source);
    types_free(&types);
}

TEST(types_agree_with_the_headers)
{
    need_btf();
    struct types types;
    types_init(&types, NULL);
    struct kernel *kernel = kernel_open(&types);
    struct type *instruction = kernel_type(kernel, "struct bpf_insn");
    assert_int_equal(instruction->size, sizeof(struct bpf_insn));
    expect(instruction, "off", offsetof(struct bpf_insn, off), TYPE_SIGNED, 2);
    const struct member *bits = type_member(instruction, "src_reg");
    assert_true(bits->offset == 1 && bits->first_bit == 4 && bits->bits == 4);

    const struct member *anonymous = &kernel_type(kernel, "struct perf_event_attr")->members[3];
    assert_null(anonymous->name);
    assert_int_equal(anonymous->offset, offsetof(struct perf_event_attr, sample_period));
    expect(anonymous->type, "sample_freq", 0, TYPE_UNSIGNED, 8);

    struct type *list = kernel_type(kernel, "struct list_head");
    assert_ptr_equal(type_target(&types, expect(list, "prev", 8, TYPE_POINTER, 8)), list);
    assert_int_equal(kernel_type(kernel, "pid_t")->size, sizeof(pid_t));
    assert_string_equal(kernel_type(kernel, "enum bpf_cmd")->enumerators[BPF_PROG_LOAD].name,
                        "BPF_PROG_LOAD");
    assert_null(kernel_type(kernel, "struct no_such_thing"));

    uint64_t value;
    assert_true(kernel_constant(kernel, "TCP_CLOSE", &value) && value == TCP_CLOSE);
    assert_true(kernel_constant(kernel, "AF_INET6", &value) && value == 10);
    assert_false(kernel_constant(kernel, "NO_SUCH_THING", &value));
    kernel_close(kernel);
    types_free(&types);
}

TEST(points_have_typed_arguments)
{
    need_btf();
    struct types types;
    struct error error;
    struct kernel_points points = {0};
    types_init(&types, NULL);
    struct kernel *kernel = kernel_open(&types);
    assert_true(kernel_find(kernel, KERNEL_FEXIT, NULL, "vfs_read", true, &points, &error));
    expect(vec_last(&points)->arguments, "count", 16, TYPE_UNSIGNED, 8);
    assert_int_equal(vec_last(&points)->result->kind, TYPE_SIGNED);

    assert_true(kernel_find(kernel, KERNEL_RAW_TRACEPOINT, NULL, "sched_switch", true, &points, &error));
    struct type *next = expect(vec_last(&points)->arguments, "next", 16, TYPE_POINTER, 8);
    assert_string_equal(type_target(&types, next)->name, "task_struct");

    assert_true(kernel_find(kernel, KERNEL_SOFTWARE, NULL, "faults", true, &points, &error));
    assert_int_equal(vec_last(&points)->id, PERF_COUNT_SW_PAGE_FAULTS);
    assert_int_equal(vec_last(&points)->period, 100);

    assert_false(kernel_find(kernel, KERNEL_RAW_TRACEPOINT, NULL, "sched_swich", true, &points, &error));
    assert_non_null(strstr(error.text, "did you mean sched_switch"));
    assert_int_equal(points.count, 3);
    vec_free(&points);
    kernel_close(kernel);
    types_free(&types);
}

TEST(symbols_reach_to_the_next)
{
    struct kallsyms kallsyms = {0};
    text_add(&kallsyms.text,
             "0000000000001000 A per_cpu\nffffffffc0000000 t in_module\t[module]\n"
             "ffffffff81000000 T first\nffffffff81000000 T alias\nffffffff81000040 D data\nbad\n");
    kallsyms_parse(&kallsyms);
    assert_string_equal(kallsyms_at(&kallsyms, 0xffffffff8100003f)->name, "first");
    assert_string_equal(kallsyms_at(&kallsyms, 0xffffffffc0000001)->name, "in_module");
    assert_null(kallsyms_at(&kallsyms, 0x1001));
    assert_null(kallsyms_at(&kallsyms, 0xffffffffb0000000));
    assert_false(kallsyms_named(&kallsyms, "data")->is_function);
    kallsyms_free(&kallsyms);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formats_need_no_btf_for_common_types),
        cmocka_unit_test(types_agree_with_the_headers),
        cmocka_unit_test(points_have_typed_arguments),
        cmocka_unit_test(symbols_reach_to_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
