#include "binary/debug_sections.h"

#include "base/match.h"

#include <errno.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    BEST_DEFLATE_RATIO = 1032,
    GNU_HEADER_SIZE = 12, /* "ZLIB" and a big-endian size */
};

/* A compressed section, before there is a mapping to put it in. */
struct found {
    size_t index;
    uint64_t offset, packed_size, size, room;
    enum debug_part part;
    bool gnu_style, wanted;
};

struct found_list {
    VEC_FIELDS(struct found);
};

static bool part_of(const char *name, enum debug_part *part)
{
    if (is_one_of(name, "loc loclists"))
        *part = DEBUG_LOCATIONS;
    else if (same(name, "line"))
        *part = DEBUG_LINES;
    else if (same(name, "frame"))
        *part = DEBUG_FRAMES;
    else if (is_one_of(name, "info types abbrev str line_str str_offsets addr ranges rnglists"))
        *part = DEBUG_CORE;
    else
        return false;
    return true;
}

static bool read_compression(const struct image *image, const GElf_Shdr *header, struct found *found,
                             struct error *error)
{
    const uint8_t *bytes = image->bytes + header->sh_offset;
    size_t header_size = found->gnu_style ? GNU_HEADER_SIZE : sizeof(Elf64_Chdr);
    if (header->sh_size < header_size)
        return fail(error, "a compressed section is too short");
    if (!found->gnu_style && load_unsigned(bytes, 4) != ELFCOMPRESS_ZLIB)
        return fail(error,
                    "it is not compressed with zlib (`objcopy --decompress-debug-sections` converts it)");
    found->size = found->gnu_style ? __builtin_bswap64(load_unsigned(bytes + 4, 8))
                                   : load_unsigned(bytes + offsetof(Elf64_Chdr, ch_size), 8);
    found->offset = header->sh_offset + header_size;
    found->packed_size = header->sh_size - header_size;
    return found->size / BEST_DEFLATE_RATIO <= found->packed_size ||
           fail(error, "a compressed section claims an impossible size");
}

static bool survey(struct debug_sections *sections, const struct image *image, struct found_list *list,
                   struct error *error)
{
    size_t names = 0;
    elf_getshdrstrndx(image->elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
        GElf_Shdr header;
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(image->elf, names, header.sh_name) : NULL;
        if (!name || header.sh_type == SHT_NOBITS ||
            !(starts_with(name, ".debug_") || starts_with(name, ".zdebug_")))
            continue;
        struct found found = {.index = elf_ndxscn(section), .gnu_style = name[1] == 'z'};
        const char *short_name = strchr(name, '_') + 1;
        sections->has_info |= same(short_name, "info");
        if (!found.gnu_style && !(header.sh_flags & SHF_COMPRESSED))
            continue;
        found.wanted = part_of(short_name, &found.part);
        if (found.wanted && !read_compression(image, &header, &found, error))
            return false;
        found.room = sections->mapping_size;
        sections->mapping_size += align_up(found.size, 16);
        vec_push(list, found);
    }
    return true;
}

static void redirect(struct debug_sections *sections, const struct image *image, const struct found *found)
{
    Elf64_Shdr *headers = (Elf64_Shdr *)(sections->mapping + ((Elf64_Ehdr *)sections->mapping)->e_shoff);
    Elf64_Shdr *header = &headers[found->index];
    if (!found->wanted) {
        header->sh_type = SHT_NOBITS;
        return;
    }
    size_t names = 0;
    elf_getshdrstrndx(image->elf, &names);
    uint64_t letter = headers[names].sh_offset + header->sh_name + 1;
    if (found->gnu_style && letter < image->size) {
        sections->mapping[letter] = '.';
        header->sh_name++;
    }
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header->sh_offset = found->room;
    header->sh_size = found->size;
    header->sh_addralign = 1;
    vec_push(&sections->packed, (struct packed_section){
                                    .part = found->part,
                                    .packed = image->bytes + found->offset,
                                    .packed_size = found->packed_size,
                                    .unpacked = sections->mapping + found->room,
                                    .size = found->size,
                                });
}

static bool map(struct debug_sections *sections, const struct image *image, struct error *error)
{
    const int protection = PROT_READ | PROT_WRITE, flags = MAP_PRIVATE | MAP_NORESERVE;
    void *mapping = mmap(NULL, sections->mapping_size, protection, flags | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return fail_errno(error, errno, "cannot map it");
    sections->mapping = mapping;
    return mmap(mapping, image->size, protection, flags | MAP_FIXED, image->fd, 0) != MAP_FAILED ||
           fail_errno(error, errno, "cannot map it");
}

bool debug_sections_open(struct debug_sections *sections, const struct image *image, struct error *error)
{
    *sections = (struct debug_sections){.mapping_size = align_up(image->size, (uint64_t)getpagesize())};
    struct found_list list = {0};
    bool ok = survey(sections, image, &list, error) && (!sections->has_info || map(sections, image, error));
    if (ok && sections->has_info) {
        vec_each (found, &list)
            redirect(sections, image, found);
        sections->elf = elf_memory((char *)sections->mapping, sections->mapping_size);
        ok = (sections->elf && debug_sections_need(sections, DEBUG_CORE)) ||
             fail(error, "its compressed data is corrupt");
    }
    vec_free(&list);
    return ok;
}

bool debug_sections_need(struct debug_sections *sections, enum debug_part part)
{
    bool ok = true;
    vec_each (section, &sections->packed) {
        if (section->done || section->part != part)
            continue;
        section->done = true;
        struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
        if (!inflater ||
            libdeflate_zlib_decompress(inflater, section->packed, section->packed_size, section->unpacked,
                                       section->size, NULL) != LIBDEFLATE_SUCCESS) {
            memset(section->unpacked, 0, section->size);
            ok = false;
        }
        libdeflate_free_decompressor(inflater);
    }
    return ok;
}

void debug_sections_close(struct debug_sections *sections)
{
    elf_end(sections->elf);
    if (sections->mapping)
        munmap(sections->mapping, sections->mapping_size);
    vec_free(&sections->packed);
}
