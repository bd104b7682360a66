#include "binary/pclntab.h"

#define MAGIC_GO_1_2 0xfffffffbU
#define MAGIC_GO_1_16 0xfffffffaU
#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U

enum {
    HEADER_SIZE = 72
};

static uint64_t header_word(const uint8_t *bytes, size_t index)
{
    return load_unsigned(bytes + 8 + 8 * index, 8);
}

bool pclntab_parse(struct pclntab *table, const uint8_t *bytes, size_t size, uint64_t text)
{
    *table = (struct pclntab){0};
    if (!bytes || size < HEADER_SIZE || bytes[7] != 8)
        return false;
    uint64_t magic = load_unsigned(bytes, 4), count = header_word(bytes, 0), functions = 16, records = 0;
    bool relative = magic == MAGIC_GO_1_18 || magic == MAGIC_GO_1_20;
    if (relative || magic == MAGIC_GO_1_16)
        functions = records = header_word(bytes, relative ? 7 : 6);
    else if (magic != MAGIC_GO_1_2)
        return false;
    size_t word = relative ? 4 : 8;
    if (functions > size || count > (size - functions) / (2 * word))
        return false;
    *table = (struct pclntab){bytes + functions,  bytes + records, count, size - records, word,
                              relative ? text : 0};
    return true;
}

static uint64_t pair_half(const struct pclntab *table, size_t index, size_t half)
{
    return load_unsigned(table->functions + (2 * index + half) * table->word, table->word);
}

bool pclntab_argument_size(const struct pclntab *table, uint64_t entry, uint64_t *size)
{
    size_t index = 0;
    for (size_t end = table->count; index < end;) {
        size_t middle = index + (end - index) / 2;
        if (pair_half(table, middle, 0) + table->text_base < entry)
            index = middle + 1;
        else
            end = middle;
    }
    if (index == table->count || pair_half(table, index, 0) + table->text_base != entry)
        return false;
    /* A record starts with the entry, the offset of the name, and this size. */
    uint64_t record = pair_half(table, index, 1);
    if (record > table->records_size || table->records_size - record < table->word + 8)
        return false;
    *size = load_unsigned(table->records + record + table->word + 4, 4);
    return *size <= INT32_MAX;
}
