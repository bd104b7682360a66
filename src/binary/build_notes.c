#include "binary/build_notes.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    MOST_HEADERS = 64,
    MOST_NOTES = 4096,
    GO_BUILD_ID = 4,
};

static void take_notes(int fd, uint64_t offset, uint64_t size, uint64_t alignment, struct build_notes *out)
{
    uint8_t bytes[MOST_NOTES];
    const ssize_t got = pread(fd, bytes, MIN(size, sizeof bytes), (off_t)offset);
    Elf64_Nhdr note;
    alignment = alignment == 8 ? 8 : 4;
    for (uint64_t at = 0; got > 0 && at + sizeof note <= (uint64_t)got;) {
        memcpy(&note, bytes + at, sizeof note);
        const uint64_t name = at + sizeof note, body = align_up(name + note.n_namesz, alignment);
        if (body + note.n_descsz > (uint64_t)got)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 && memcmp(bytes + name, "GNU", 4) == 0)
            out->gnu = build_id_from(bytes + body, note.n_descsz);
        if (note.n_type == GO_BUILD_ID && note.n_namesz >= 3 && memcmp(bytes + name, "Go", 3) == 0)
            memcpy(out->go.hex, bytes + body, MIN(note.n_descsz, sizeof out->go.hex - 1));
        at = align_up(body + note.n_descsz, alignment);
    }
}

static size_t read_table(int fd, void *table, size_t size, size_t count, uint64_t offset)
{
    const ssize_t got = pread(fd, table, size * MIN(count, MOST_HEADERS), (off_t)offset);
    return got > 0 ? (size_t)got / size : 0;
}

/* Go's linker leaves one of its notes out of the segments, and a file need not have sections. */
struct build_notes build_notes_read(const char *path)
{
    struct build_notes notes = {0};
    Elf64_Ehdr file;
    Elf64_Phdr segments[MOST_HEADERS];
    Elf64_Shdr sections[MOST_HEADERS];
    CLEANUP(close_fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || !read_table(fd, &file, sizeof file, 1, 0) || memcmp(file.e_ident, ELFMAG, SELFMAG) != 0 ||
        file.e_ident[EI_CLASS] != ELFCLASS64)
        return notes;
    for (size_t i = read_table(fd, segments, sizeof *segments, file.e_phnum, file.e_phoff); i--;)
        if (segments[i].p_type == PT_NOTE)
            take_notes(fd, segments[i].p_offset, segments[i].p_filesz, segments[i].p_align, &notes);
    for (size_t i = read_table(fd, sections, sizeof *sections, file.e_shnum, file.e_shoff); i--;)
        if (sections[i].sh_type == SHT_NOTE)
            take_notes(fd, sections[i].sh_offset, sections[i].sh_size, sections[i].sh_addralign, &notes);
    return notes;
}
