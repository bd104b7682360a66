#include "engine/bpf/own_code.h"

#include <link.h>

struct code_search {
    uintptr_t address;
    uint64_t file_offset;
    bool found;
};

/* Looks in the executable alone, which comes first. */
static int find_code(struct dl_phdr_info *object, size_t size, void *argument)
{
    (void)size;
    struct code_search *search = argument;
    search->found = false;
    for (const Elf64_Phdr *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum;
         segment++) {
        uintptr_t within = search->address - object->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
            search->file_offset = segment->p_offset + within;
            search->found = true;
        }
    }
    return 1;
}

bool own_file_offset(uintptr_t address, uint64_t *offset)
{
    struct code_search search = {.address = address};
    dl_iterate_phdr(find_code, &search);
    *offset = search.file_offset;
    return search.found;
}
