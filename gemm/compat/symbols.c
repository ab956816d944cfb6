/* The function that a caller would have reached, found by the loader's own rules.
 *
 * The loader looks first in the global scope, and then among the libraries of the plug-in that brought the
 * caller. RTLD_NEXT sees only the first. Python loads both BLAS and cuBLAS in the second.
 *
 * So the objects' dynamic sections are read here. dlsym cannot stand in for that: it needs a handle, and
 * dlopen runs a library's constructors out of turn if it is called while the program starts or ends. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "gemm/compat/shim.h"

enum { VERSION_HIDDEN = 0x8000, MOST_IN_SCOPE = 1024, MOST_ANSWERS = 128 };

typedef const struct link_map *elf_object;

/* ---- One object's dynamic section ---- */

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
    return offset ? (const char *)table_of(object, DT_STRTAB) + offset : NULL;
}

/* The libraries that it was linked to, in order, and then NULL. */
static const char *needed_by(elf_object object, int index)
{
    return string_at(object, value_of(object, DT_NEEDED, index));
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
    const ElfW(Versym) *numbers = table_of(object, DT_VERSYM);
    return !version || (wanted ? strcmp(version, wanted) == 0 : !(numbers[symbol] & VERSION_HIDDEN));
}

/* The symbols that may have this name are one chain of the GNU hash table, or all where there is none. Gives
 * the first, and sets `end`. */
static size_t candidates_for(elf_object object, const char *name, size_t *end)
{
    const uint32_t *header = table_of(object, DT_GNU_HASH), *plain = table_of(object, DT_HASH);
    *end = !header && plain ? plain[1] : 0;
    if (!header)
        return 0;
    uint32_t hash = 5381, bucket_count = header[0], first_hashed = header[1], filter_words = header[2];
    for (; *name; name++)
        hash = hash * 33 + (unsigned char)*name;
    const uint32_t *buckets = header + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof *header);
    size_t first = bucket_count ? buckets[hash % bucket_count] : 0;
    *end = first;
    for (bool last = first == 0; !last; ++*end)
        last = buckets[bucket_count + *end - first_hashed] & 1;
    return first;
}

/* Whether the loader binds `name` for it. `version` is then the one that it asks for, or NULL. */
static bool imports(elf_object object, const char *name, const char **version)
{
    static const ElfW(Sxword) tags[2][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = table_of(object, DT_SYMTAB);
    const char *strings = table_of(object, DT_STRTAB);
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

/* ---- Searching the objects. All of this runs within dl_iterate_phdr, which keeps their list still. ---- */

enum question { NEXT, BESIDE, DEFINITION };

struct segment {
    uintptr_t start, end;
    const char *path;
};

struct answer {
    enum question question;
    const char *name;
    struct segment segment; /* the addresses, or the index, for which it holds */
    struct shim_next next;
};

struct search {
    struct answer answer;
    elf_object program, ours, global_object;
    uintptr_t first, global; /* the global scope's first definition, and its first after ours */
    bool for_everyone;
    char keep[PATH_MAX]; /* a library that must stay loaded */
};

static int find_segment(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct segment *found = context;
    for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++) {
        uintptr_t start = info->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && found->start - start < header->p_memsz) {
            *found = (struct segment){start, start + header->p_memsz, info->dlpi_name};
            return 1;
        }
    }
    return 0;
}

/* The object that has a segment's start, to whose whole segment it is widened. Code that was made at run time
 * has none. */
static elf_object object_at(const struct search *search, struct segment *segment)
{
    dl_iterate_phdr(find_segment, segment);
    elf_object object = search->program;
    while (object && object->l_name != segment->path)
        object = object->l_next;
    return object;
}

/* The object that serves as a library that another needs. */
static elf_object object_called(const struct search *search, const char *name)
{
    elf_object by_soname = NULL;
    for (elf_object object = search->program; object; object = object->l_next) {
        if (strcmp(strchr(name, '/') ? object->l_name : basename(object->l_name), name) == 0)
            return object;
        const char *soname = by_soname ? NULL : string_at(object, value_of(object, DT_SONAME, 0));
        by_soname = soname && strcmp(soname, name) == 0 ? object : by_soname;
    }
    return by_soname;
}

/* The program or plug-in with which an object was loaded. An earlier object that needs it came with it. */
static elf_object root_of(const struct search *search, elf_object object)
{
    const char *name;
    for (elf_object earlier = object->l_prev; earlier; earlier = earlier->l_prev)
        for (int i = 0; (name = needed_by(earlier, i)); i++)
            if (strcmp(basename(name), basename(object->l_name)) == 0 &&
                object_called(search, name) == object)
                object = earlier;
    return object;
}

static bool precedes(elf_object object, elf_object other)
{
    while (object && object != other)
        object = object->l_next;
    return object;
}

/* The address of another object's own function that a reference would accept, or 0. `version` may be NULL. */
static uintptr_t definition_in(const struct search *search, elf_object object, const char *version)
{
    if (!object || object == search->ours)
        return 0;
    const ElfW(Sym) *symbols = table_of(object, DT_SYMTAB);
    const char *strings = table_of(object, DT_STRTAB), *name = search->answer.name;
    for (size_t end, i = candidates_for(object, name, &end); i < end; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(strings + symbols[i].st_name, name) == 0 &&
            has_version(object, i, version))
            return address_of(object, &symbols[i]);
    return 0;
}

/* Breadth first, through an object and all that it needs. */
static uintptr_t definition_under(const struct search *search, elf_object root, const char *version)
{
    elf_object scope[MOST_IN_SCOPE] = {root};
    uintptr_t found = definition_in(search, root, version);
    const char *name;
    for (int done = 0, count = 1; done < count && !found; done++) {
        for (int i = 0; !found && count < MOST_IN_SCOPE && (name = needed_by(scope[done], i)); i++) {
            elf_object object = object_called(search, name);
            int seen = 0;
            while (seen < count && scope[seen] != object)
                seen++;
            if (object && seen == count)
                found = definition_in(search, scope[count++] = object, version);
        }
    }
    return found;
}

/* A library that is in front of this one would only call it again. */
static uintptr_t nth_definition(const struct search *search, uintptr_t index)
{
    for (elf_object object = search->program; object; object = object->l_next) {
        uintptr_t found = definition_in(search, object, NULL);
        if (found && found != search->first && index-- == 0)
            return found;
    }
    return 0;
}

/* False if the object does not import the name. */
static bool bind_import(struct search *search, elf_object object, uintptr_t *found)
{
    const char *version;
    if (!object || object == search->ours || !imports(object, search->answer.name, &version))
        return false;
    elf_object root = root_of(search, object), global = search->global_object;
    uintptr_t in_global = definition_in(search, global, version);
    /* A library that came after the plug-in came after its references were bound. */
    *found = in_global && (root == search->program || precedes(global, root))
                 ? in_global
                 : definition_under(search, root, version);
    *found = *found ? *found : in_global;
    /* The loader keeps a library for as long as an object is bound to it, but sees this one bound to us. */
    elf_object owner = object_at(search, &(struct segment){.start = *found});
    if (owner && *found != definition_under(search, object, version))
        snprintf(search->keep, sizeof search->keep, "%s", owner->l_name);
    return true;
}

/* The likeliest source of a call whose return address is in an object that does not import the name: a
 * library of that object's that made a tail call, then dlsym, then the latest plug-in. */
static uintptr_t guess(struct search *search, elf_object caller)
{
    uintptr_t found = 0;
    const char *name;
    for (int i = 0; caller && !found && (name = needed_by(caller, i)); i++)
        bind_import(search, object_called(search, name), &found);
    found = found ? found : search->global;
    elf_object object = search->program;
    while (object->l_next)
        object = object->l_next;
    for (; object && !found; object = object->l_prev)
        bind_import(search, object, &found);
    return found ? found : nth_definition(search, 0);
}

static uintptr_t find_next(struct search *search, elf_object caller)
{
    elf_object our_root = root_of(search, search->ours);
    if (our_root != search->program && our_root != search->ours)
        search->global = 0; /* a plug-in brought this library, and RTLD_NEXT looked among that one's */
    elf_object global = search->global_object = object_at(search, &(struct segment){.start = search->global});
    search->for_everyone =
        global && root_of(search, global) == search->program && !value_of(global, DT_VERDEF, 0);
    if (search->for_everyone)
        return search->global;
    uintptr_t found = 0;
    search->answer.next.guessed = !bind_import(search, caller, &found);
    search->answer.next.rivals = nth_definition(search, 1) != 0;
    return search->answer.next.guessed ? guess(search, caller) : found;
}

/* ---- Keeping the answers ---- */

/* Also held round each dl_iterate_phdr, whose own lock a forked child would inherit as it was. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct answer answers[MOST_ANSWERS];
static size_t answer_count;

static void take_lock(void)
{
    pthread_mutex_lock(&lock);
}

static void drop_lock(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

static int drop_old_answers(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size, (void)context;
    static unsigned long long changes; /* to the list of objects */
    if (changes != info->dlpi_adds + info->dlpi_subs)
        answer_count = 0;
    changes = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

static int add_answer(struct dl_phdr_info *info, size_t size, void *context)
{
    drop_old_answers(info, size, NULL);
    struct search *search = context;
    struct answer *answer = &search->answer;
    for (search->program = search->ours; search->program->l_prev;)
        search->program = search->program->l_prev;
    elf_object object = answer->question == DEFINITION ? NULL : object_at(search, &answer->segment);
    uintptr_t found = answer->question == NEXT     ? find_next(search, object)
                      : answer->question == BESIDE ? definition_in(search, object, NULL)
                                                   : nth_definition(search, answer->segment.start);
    memcpy(&answer->next.function, &found, sizeof found);
    answers[answer_count++ % MOST_ANSWERS] = *answer;
    return 1;
}

/* The loader's other calls are made without the lock, since a constructor may call us while it holds its own.
 */
__attribute__((noinline)) static struct shim_next work_out(struct answer question, struct shim_symbol *symbol)
{
    void *ours = NULL;
    dladdr1(answers, &(Dl_info){0}, &ours, RTLD_DL_LINKMAP);
    struct search search = {question, .ours = ours};
    search.first = (uintptr_t)dlsym(RTLD_DEFAULT, question.name);
    search.global = (uintptr_t)dlsym(RTLD_NEXT, question.name);
    take_lock();
    dl_iterate_phdr(add_answer, &search);
    drop_lock();
    if (*search.keep)
        (void)dlopen(search.keep, RTLD_LAZY | RTLD_NOLOAD);
    dlerror(); /* or the program would read our misses as its own */
    if (symbol && search.for_everyone)
        symbol->everyones = search.answer.next.function;
    return search.answer.next;
}

static struct shim_next ask(enum question question, const char *name, uintptr_t at,
                            struct shim_symbol *symbol)
{
    take_lock();
    dl_iterate_phdr(drop_old_answers, NULL);
    for (const struct answer *a = answers; a < answers + answer_count && a < answers + MOST_ANSWERS; a++) {
        if (a->name == name && a->question == question && a->segment.start <= at && at < a->segment.end) {
            struct shim_next next = a->next;
            drop_lock();
            return next;
        }
    }
    drop_lock();
    return work_out((struct answer){question, name, .segment = {at, at + 1, NULL}}, symbol);
}

struct shim_next shim_next(struct shim_symbol *symbol, const void *caller)
{
    shim_function everyones = symbol->everyones;
    return everyones ? (struct shim_next){.function = everyones}
                     : ask(NEXT, symbol->name, (uintptr_t)caller, symbol);
}

shim_function shim_beside(const char *name, shim_function function)
{
    return function ? ask(BESIDE, name, (uintptr_t)function, NULL).function : NULL;
}

shim_function shim_definition(const char *name, int index)
{
    return ask(DEFINITION, name, (uintptr_t)index, NULL).function;
}
