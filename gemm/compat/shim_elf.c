/* The dynamic section of a loaded object. dlsym cannot stand in for this: it needs a handle, and dlopen runs
 * a library's constructors out of turn if it is called while the program starts or ends. */
#include "gemm/compat/shim_elf.h"

#include <stdint.h>
#include <string.h>
#include <sys/auxv.h>

enum { VERSION_HIDDEN = 0x8000 };

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF has its addresses as integers */

/* The value of the entry of this tag that has `skip` such entries before it, or 0. */
static ElfW(Xword) value_of(elf_object object, ElfW(Sxword) tag, int skip)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag && skip-- == 0)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the object's base to some of these addresses, and leaves others as they were. */
static const void *table_of(elf_object object, ElfW(Sxword) tag)
{
    ElfW(Addr) address = value_of(object, tag, 0);
    return (const void *)(address && address < object->l_addr ? object->l_addr + address : address);
}

static ElfW(Addr) address_of(elf_object object, const ElfW(Sym) * symbol)
{
    ElfW(Addr) address = object->l_addr + symbol->st_value;
    if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC)
        return address;
    return ((ElfW(Addr) (*)(unsigned long))address)(getauxval(AT_HWCAP));
}

/* NOLINTEND(performance-no-int-to-ptr) */

static const char *string_at(elf_object object, ElfW(Xword) offset)
{
    return (const char *)table_of(object, DT_STRTAB) + offset;
}

/* The next record of a chain, or NULL. */
static const void *after(const void *record, ElfW(Word) bytes)
{
    return bytes ? (const char *)record + bytes : NULL;
}

/* Of a symbol that is defined or imported; NULL if it has none. */
static const char *version_of(elf_object object, size_t symbol)
{
    const ElfW(Versym) *numbers = table_of(object, DT_VERSYM);
    int number = numbers ? numbers[symbol] & ~VERSION_HIDDEN : VER_NDX_GLOBAL;
    if (number <= VER_NDX_GLOBAL)
        return NULL;
    for (const ElfW(Verdef) *own = table_of(object, DT_VERDEF); own; own = after(own, own->vd_next))
        if (own->vd_ndx == number)
            return string_at(object, ((const ElfW(Verdaux) *)((const char *)own + own->vd_aux))->vda_name);
    for (const ElfW(Verneed) *file = table_of(object, DT_VERNEED); file; file = after(file, file->vn_next))
        for (const ElfW(Vernaux) *need = after(file, file->vn_aux); need; need = after(need, need->vna_next))
            if ((need->vna_other & ~VERSION_HIDDEN) == number)
                return string_at(object, need->vna_name);
    return NULL;
}

static bool has_version(elf_object object, size_t symbol, const char *wanted)
{
    const char *version = version_of(object, symbol);
    if (!version)
        return true;
    const ElfW(Versym) *numbers = table_of(object, DT_VERSYM);
    return wanted ? strcmp(version, wanted) == 0 : !(numbers[symbol] & VERSION_HIDDEN);
}

struct span {
    size_t first, end;
};

/* The symbols that may have this name: one chain of the GNU hash table, or all where there is none. */
static struct span candidates_for(elf_object object, const char *name)
{
    const uint32_t *header = table_of(object, DT_GNU_HASH);
    if (!header) {
        header = table_of(object, DT_HASH);
        return (struct span){0, header ? header[1] : 0};
    }
    uint32_t hash = 5381, bucket_count = header[0], first_hashed = header[1], filter_words = header[2];
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    const uint32_t *buckets = header + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof *header);
    size_t first = bucket_count ? buckets[hash % bucket_count] : 0, last = first;
    if (!first)
        return (struct span){0, 0};
    while (!(buckets[bucket_count + last - first_hashed] & 1))
        last++;
    return (struct span){first, last + 1};
}

ElfW(Addr) elf_definition(elf_object object, const char *name, const char *version)
{
    const ElfW(Sym) *symbols = table_of(object, DT_SYMTAB);
    const char *strings = string_at(object, 0);
    struct span span = candidates_for(object, name);
    for (size_t i = span.first; i < span.end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(strings + symbols[i].st_name, name) == 0 &&
            has_version(object, i, version))
            return address_of(object, &symbols[i]);
    return 0;
}

bool elf_defines_versions(elf_object object)
{
    return value_of(object, DT_VERDEF, 0) != 0;
}

bool elf_imports(elf_object object, const char *name, const char **version)
{
    static const ElfW(Sxword) tags[2][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = table_of(object, DT_SYMTAB);
    const char *strings = string_at(object, 0);
    for (int table = 0; table < 2; table++) {
        const ElfW(Rela) *relocations = table_of(object, tags[table][0]);
        size_t count = value_of(object, tags[table][1], 0) / sizeof *relocations;
        for (size_t i = 0; relocations && i < count; i++) {
            size_t symbol = ELF64_R_SYM(relocations[i].r_info);
            if (symbol && strcmp(strings + symbols[symbol].st_name, name) == 0) {
                *version = version_of(object, symbol);
                return true;
            }
        }
    }
    return false;
}

const char *elf_needed(elf_object object, int index)
{
    ElfW(Xword) offset = value_of(object, DT_NEEDED, index);
    return offset ? string_at(object, offset) : NULL;
}

const char *elf_file_name(elf_object object)
{
    return basename(object->l_name);
}

const char *elf_soname(elf_object object)
{
    ElfW(Xword) offset = value_of(object, DT_SONAME, 0);
    return offset ? string_at(object, offset) : "";
}
