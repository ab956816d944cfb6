/* The function that a caller would have reached, found by the loader's own rules.
 *
 * The loader looks first in the global scope, and then among the libraries of the plug-in that brought the
 * caller. RTLD_NEXT sees only the first. Python loads both BLAS and cuBLAS in the second.
 *
 * So the objects' dynamic sections are read here. dlsym cannot stand in for that: it needs a handle, and
 * dlopen runs a library's constructors out of turn if it is called while the program starts or ends. */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/auxv.h>

#include "core/arithmetic.h"
#include "gemm/compat/shim.h"

enum { VERSION_HIDDEN = 0x8000, MOST_IN_SCOPE = 1024, MOST_ANSWERS = 1024 };

typedef const struct link_map *elf_object;

/* ---- One object's dynamic section ---- */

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

struct answer {
    enum question { NEXT, BESIDE, DEFINITION } question;
    const char *name;
    uintptr_t at; /* the caller's address, the function's, or the index */
    struct shim_next next;
    bool for_everyone;
};

struct search {
    struct answer answer;
    uintptr_t first, second;         /* the global scope's first definition, and its first after ours */
    elf_object ours, object, global; /* which have this code, `answer.at` and `second` */
    elf_object program;
    uintptr_t keep; /* an address in a library that must stay loaded */
};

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

/* The address of another object's own function that a reference would accept, or 0. `wanted` is the
 * reference's version, or NULL. */
static uintptr_t definition_in(const struct search *search, elf_object object, const char *wanted)
{
    if (!object || object == search->ours)
        return 0;
    const ElfW(Sym) *symbols = table_of(object, DT_SYMTAB);
    const ElfW(Versym) *numbers = table_of(object, DT_VERSYM);
    const char *strings = table_of(object, DT_STRTAB), *name = search->answer.name;
    for (size_t end, i = candidates_for(object, name, &end); i < end; i++) {
        if (symbols[i].st_shndx == SHN_UNDEF || strcmp(strings + symbols[i].st_name, name) != 0)
            continue;
        const char *version = version_of(object, i);
        uintptr_t address = object->l_addr + symbols[i].st_value;
        bool is_resolver = ELF64_ST_TYPE(symbols[i].st_info) == STT_GNU_IFUNC;
        if (!version || (wanted ? strcmp(version, wanted) == 0 : !(numbers[i] & VERSION_HIDDEN)))
            return is_resolver ? ((uintptr_t (*)(unsigned long))address)(getauxval(AT_HWCAP)) : address;
    }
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
    elf_object root = root_of(search, object);
    uintptr_t global = definition_in(search, search->global, version);
    /* A library that came after the plug-in came after its references were bound. */
    bool was_there = global && (root == search->program || precedes(search->global, root));
    uintptr_t local = was_there ? 0 : definition_under(search, root, version);
    *found = local ? local : global;
    /* The loader keeps a library for as long as an object is bound to it, but sees this one bound to us. */
    search->keep = *found != definition_under(search, object, version) ? *found : 0;
    return true;
}

/* The likeliest source of a call whose return address is in an object that does not import the name: a
 * library of that object's that made a tail call, then dlsym, then the latest plug-in. */
static uintptr_t guess(struct search *search)
{
    uintptr_t found = 0;
    const char *name;
    for (int i = 0; search->object && !found && (name = needed_by(search->object, i)); i++)
        bind_import(search, object_called(search, name), &found);
    found = found || !search->global ? found : search->second;
    elf_object object = search->program;
    while (object->l_next)
        object = object->l_next;
    for (; object && !found; object = object->l_prev)
        bind_import(search, object, &found);
    return found ? found : nth_definition(search, 0);
}

static uintptr_t find_next(struct search *search)
{
    struct answer *answer = &search->answer;
    elf_object our_root = root_of(search, search->ours);
    if (our_root != search->program && our_root != search->ours)
        search->global = NULL; /* a plug-in brought this library, and RTLD_NEXT looked among that one's */
    answer->for_everyone = search->global && root_of(search, search->global) == search->program &&
                           !value_of(search->global, DT_VERDEF, 0);
    if (answer->for_everyone)
        return search->second;
    uintptr_t found = 0;
    answer->next.guessed = !bind_import(search, search->object, &found);
    answer->next.rivals = nth_definition(search, 1) != 0;
    return answer->next.guessed ? guess(search) : found;
}

/* ---- Keeping the answers ---- */

/* Also held round each dl_iterate_phdr, whose own lock a forked child would inherit as it was. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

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

/* Recalls a search's answer, or else works it out. Negative if the search has yet to be given its objects. */
static int settle(struct dl_phdr_info *info, size_t size, void *context)
{
    static struct answer kept[2 * MOST_ANSWERS]; /* a hash table */
    static unsigned long long count, changes;    /* of answers, and to the list of objects */
    struct search *search = context;
    struct answer *answer = &search->answer;
    (void)size;
    if (changes != info->dlpi_adds + info->dlpi_subs || count == MOST_ANSWERS) {
        memset(kept, 0, count ? sizeof kept : 0);
        count = 0;
        changes = info->dlpi_adds + info->dlpi_subs;
    }
    size_t slot = (answer->at ^ (uintptr_t)answer->name) % COUNT_OF(kept);
    for (; kept[slot].name; slot = (slot + 1) % COUNT_OF(kept)) {
        if (kept[slot].at == answer->at && kept[slot].name == answer->name &&
            kept[slot].question == answer->question) {
            *answer = kept[slot];
            return 1;
        }
    }
    if (!search->ours)
        return -1;
    for (search->program = search->ours; search->program->l_prev;)
        search->program = search->program->l_prev;
    /* Either may have been unloaded since it was found. */
    search->object = precedes(search->program, search->object) ? search->object : NULL;
    search->global = precedes(search->program, search->global) ? search->global : NULL;
    uintptr_t found = answer->question == NEXT     ? find_next(search)
                      : answer->question == BESIDE ? definition_in(search, search->object, NULL)
                                                   : nth_definition(search, answer->at);
    answer->next.function = (shim_function)found;
    kept[slot] = *answer;
    count++;
    return 1;
}

static bool is_settled(struct search *search)
{
    take_lock();
    int result = dl_iterate_phdr(settle, search);
    drop_lock();
    return result > 0;
}

/* NULL for 0, and for code that was made at run time. */
static elf_object object_at(uintptr_t address)
{
    void *object;
    return address && dladdr1((void *)address, &(Dl_info){0}, &object, RTLD_DL_LINKMAP) ? object : NULL;
}

/* The loader's other calls are made without our lock, since a constructor may call us under the loader's. */
static struct answer ask(enum question question, const char *name, uintptr_t at)
{
    struct search search = {.answer = {question, name, .at = at}};
    while (!is_settled(&search)) {
        search.first = (uintptr_t)dlsym(RTLD_DEFAULT, name);
        search.second = (uintptr_t)dlsym(RTLD_NEXT, name);
        search.ours = object_at((uintptr_t)&lock);
        search.object = object_at(at);
        search.global = object_at(search.second);
        dlerror(); /* or the program would read our misses as its own */
    }
    elf_object owner = object_at(search.keep);
    if (owner && !dlopen(owner->l_name, RTLD_LAZY | RTLD_NOLOAD))
        dlerror();
    return search.answer;
}

struct shim_next shim_next(struct shim_symbol *symbol, const void *caller)
{
    if (symbol->everyones)
        return (struct shim_next){.function = symbol->everyones};
    struct answer answer = ask(NEXT, symbol->name, (uintptr_t)caller);
    if (answer.for_everyone)
        symbol->everyones = answer.next.function;
    return answer.next;
}

shim_function shim_beside(const char *name, shim_function function)
{
    return function ? ask(BESIDE, name, (uintptr_t)function).next.function : NULL;
}

shim_function shim_definition(const char *name, int index)
{
    return ask(DEFINITION, name, (uintptr_t)index).next.function;
}
