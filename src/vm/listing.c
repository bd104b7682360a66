#include "vm/listing.h"

#include "base/memory.h"

/* Each capital after a '%' stands for a field. */
static const char *const forms[] = {
    [VM_HALT] = "halt",
    [VM_ADD] = "%A = %P%X",
    [VM_SUBTRACT] = "%A = %B - (%X)",
    [VM_MULTIPLY] = "%A = %B * (%X)",
    [VM_AND] = "%A = %B & (%X)",
    [VM_OR] = "%A = %B | (%X)",
    [VM_XOR] = "%A = %B ^ (%X)",
    [VM_SHIFT_LEFT] = "%A = %B << (%X)",
    [VM_SHIFT_RIGHT] = "%A = %B >> (%X)",
    [VM_SHIFT_RIGHT_SIGNED] = "%A = (signed)%B >> (%X)",
    [VM_EQUAL] = "%A = %B == %X",
    [VM_JUMP_EQUAL] = "if %B == %X%J",
    [VM_JUMP_UNEQUAL] = "if %B != %X%J",
    [VM_JUMP_BELOW] = "if %B < %X%J",
    [VM_JUMP_NOT_BELOW] = "if %B >= %X%J",
    [VM_JUMP_FLAGS] = "if flags in %X%J",
    [VM_LOAD] = "%A = %S bytes at %X%E",
    [VM_THREAD_POINTER] = "%A = thread pointer",
    [VM_MARK] = "mark %O with %B",
    [VM_TAKE] = "%A = take mark %O%E",
    [VM_BEGIN] = "begin a record of %S bytes%E",
    [VM_PUT] = "record[%O] = %X",
    [VM_COPY] = "record[%O] = %S bytes at %X",
    [VM_LIMIT] = "limit the record to %S bytes",
    [VM_EMIT] = "emit",
    [VM_FOLLOW] = "follow [%O] to %S bytes%R",
    [VM_SEQUENCE] = "follow [%O] to at most %N of %S bytes%R",
    [VM_STRING] = "follow [%O] to at most %S bytes",
    [VM_C_STRING] = "follow [%O] to a string of at most %S bytes",
    [VM_DYNAMIC] = "capture [%O] by the type at %B",
    [VM_CASE] = "case %O%R",
    [VM_GET] = "%A = [%O]",
    [VM_OPEN] = "open a chunk for [%O]%E",
    [VM_APPEND] = "append %S bytes at %X%E",
    [VM_CLOSE] = "close the chunk%R",
    [VM_EACH] = "take %N of %S bytes from [%O]%R",
    [VM_RETURN] = "return",
};

static void write_register(struct text *out, const struct arch *arch, uint8_t number)
{
    static const char *const own[] = {"0", "owner", "frame", "bias", "saved"};
    if (number < REG_COUNT)
        text_add(out, arch->register_name(number));
    else if (number >= VM_ZERO && number < VM_FIRST_TEMPORARY)
        text_add(out, own[number - VM_ZERO]);
    else
        text_format(out, "t%d", number - VM_FIRST_TEMPORARY);
}

static void write_operand(struct text *out, const struct arch *arch, const struct vm_instruction *instruction)
{
    bool negative = (int64_t)instruction->value < 0;
    uint64_t magnitude = negative ? -instruction->value : instruction->value;
    if (instruction->c != VM_ZERO) {
        write_register(out, arch, instruction->c);
        if (!magnitude)
            return;
        text_add(out, negative ? " - " : " + ");
    } else if (negative) {
        text_char(out, '-');
    }
    text_format(out, magnitude < 4096 ? "%lu" : "%#lx", magnitude);
}

static void write_summand(struct text *out, const struct arch *arch, const struct vm_instruction *instruction)
{
    if (instruction->b == VM_ZERO)
        return;
    write_register(out, arch, instruction->b);
    text_add(out, " + ");
}

static void write_field(struct text *out, const struct arch *arch, const struct vm_instruction *instruction,
                        char field)
{
    if (field == 'A' || field == 'B')
        write_register(out, arch, field == 'A' ? instruction->a : instruction->b);
    else if (field == 'P')
        write_summand(out, arch, instruction);
    else if (field == 'X')
        write_operand(out, arch, instruction);
    else if (field == 'O' || field == 'S' || field == 'N')
        text_unsigned(out, field == 'O'   ? instruction->offset
                           : field == 'S' ? (uint32_t)instruction->size
                                          : instruction->count);
    else if (instruction->target)
        text_format(out, "%s %u",
                    field == 'J'   ? " go to"
                    : field == 'E' ? ", or go to"
                                   : ", and run",
                    instruction->target);
}

void vm_instruction_write(struct text *out, const struct arch *arch, const struct vm_instruction *instruction)
{
    const char *form = instruction->operation < COUNT_OF(forms) ? forms[instruction->operation] : "?";
    for (; *form; form++) {
        if (*form == '%')
            write_field(out, arch, instruction, *++form);
        else
            text_char(out, *form);
    }
    for (unsigned i = 0; instruction->operation == VM_BEGIN && i < VM_BEGIN_WORDS; i++) {
        const uint8_t first[] = {instruction->a, instruction->b, instruction->c};
        uint8_t reg = i < 3 ? first[i] : (uint8_t)(instruction->count >> 8 * (i - 3));
        if (reg == VM_ZERO)
            break;
        text_add(out, i ? ", " : "; it starts with ");
        write_register(out, arch, reg);
    }
    if (instruction->flags & VM_THEN_SKIP_IF_SET)
        text_add(out, ", and unless that is 0 skip one");
    if (instruction->flags & VM_THEN_RETURN)
        text_add(out, ", and return");
    if (instruction->flags & VM_THEN_HALT)
        text_add(out, ", and halt");
}
