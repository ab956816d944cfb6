/* The function that a caller would have reached, found by the loader's own rules.
 *
 * The loader looks first in the global scope, and then among the libraries of the plug-in that brought the
 * caller. RTLD_NEXT sees only the first. Python loads both BLAS and cuBLAS in the second. */
#include "gemm/compat/shim_next.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "gemm/compat/shim_elf.h"

enum { MOST_IN_SCOPE = 1024, MOST_ANSWERS = 128 };

enum question { NEXT, BESIDE, DEFINITION };

struct answer {
    enum question question;
    const char *name;
    uintptr_t start, end; /* the addresses, or the index, for which it holds */
    struct shim_next next;
};

struct search {
    struct answer answer;
    unsigned long long changes; /* to the list of objects, so far */
    elf_object program, ours;
    uintptr_t first, global; /* the global scope's first definition, and its first after ours */
    bool for_everyone;
    char keep[PATH_MAX]; /* a library that must stay loaded */
};

static struct answer answers[MOST_ANSWERS];

/* ---- Objects. All of this runs within dl_iterate_phdr, which keeps their list still. ---- */

struct place {
    uintptr_t start, end;
    const char *path;
};

static int find_segment(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct place *place = context;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && place->start - start < segment->p_memsz) {
            *place = (struct place){start, start + segment->p_memsz, info->dlpi_name};
            return 1;
        }
    }
    return 0;
}

/* The segment round an address. Code that was made at run time has none, and no path. */
static struct place place_of(uintptr_t address)
{
    struct place place = {address, address + 1, NULL};
    dl_iterate_phdr(find_segment, &place);
    return place;
}

static elf_object object_at(const struct search *search, uintptr_t address)
{
    const char *path = place_of(address).path;
    elf_object object = search->program;
    while (object && object->l_name != path)
        object = object->l_next;
    return object;
}

/* The object that serves as a library that another needs. */
static elf_object object_called(const struct search *search, const char *name)
{
    bool is_path = strchr(name, '/');
    for (elf_object object = search->program; object; object = object->l_next)
        if (strcmp(is_path ? object->l_name : elf_file_name(object), name) == 0)
            return object;
    for (elf_object object = search->program; object; object = object->l_next)
        if (strcmp(elf_soname(object), name) == 0)
            return object;
    return NULL;
}

/* The program or plug-in with which an object was loaded. An earlier object that needs it came with it. */
static elf_object root_of(const struct search *search, elf_object object)
{
    const char *name;
    for (elf_object earlier = object->l_prev; earlier; earlier = earlier->l_prev)
        for (int i = 0; (name = elf_needed(earlier, i)); i++)
            if (strcmp(basename(name), elf_file_name(object)) == 0 && object_called(search, name) == object)
                object = earlier;
    return object;
}

static bool precedes(elf_object object, elf_object other)
{
    while (object && object != other)
        object = object->l_next;
    return object;
}

static uintptr_t definition_in(const struct search *search, elf_object object, const char *version)
{
    return object && object != search->ours ? elf_definition(object, search->answer.name, version) : 0;
}

/* Breadth first, through an object and all that it needs. */
static uintptr_t definition_under(const struct search *search, elf_object root, const char *version)
{
    elf_object scope[MOST_IN_SCOPE] = {root};
    uintptr_t found = definition_in(search, root, version);
    const char *name;
    for (int done = 0, count = 1; done < count && !found; done++) {
        for (int i = 0; !found && count < MOST_IN_SCOPE && (name = elf_needed(scope[done], i)); i++) {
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

/* ---- Binding ---- */

/* False if the object does not import the name. */
static bool bind_import(struct search *search, elf_object object, uintptr_t *found)
{
    const char *version;
    if (!object || object == search->ours || !elf_imports(object, search->answer.name, &version))
        return false;
    elf_object root = root_of(search, object), global = object_at(search, search->global);
    uintptr_t in_global = definition_in(search, global, version);
    /* A library that came after the plug-in came after its references were bound. */
    *found = in_global && (root == search->program || precedes(global, root))
                 ? in_global
                 : definition_under(search, root, version);
    *found = *found ? *found : in_global;
    /* The loader keeps a library for as long as an object is bound to it, but sees this one bound to us. */
    if (*found && *found != definition_under(search, object, version))
        snprintf(search->keep, sizeof search->keep, "%s", place_of(*found).path);
    return true;
}

/* The likeliest source of a call whose return address is in an object that does not import the name: a
 * library of that object's that made a tail call, then dlsym, then the latest plug-in. */
static uintptr_t guess(struct search *search, elf_object caller)
{
    uintptr_t found = 0;
    const char *name;
    for (int i = 0; caller && !found && (name = elf_needed(caller, i)); i++)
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
    elf_object global = object_at(search, search->global);
    search->for_everyone =
        global && root_of(search, global) == search->program && !elf_defines_versions(global);
    if (search->for_everyone)
        return search->global;
    uintptr_t found = 0;
    search->answer.next.guessed = !bind_import(search, caller, &found);
    search->answer.next.rivals = nth_definition(search, 1) != 0;
    return search->answer.next.guessed ? guess(search, caller) : found;
}

static int find_answer(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    struct answer *answer = &search->answer;
    search->changes = info->dlpi_adds + info->dlpi_subs;
    for (search->program = search->ours; search->program->l_prev;)
        search->program = search->program->l_prev;
    uintptr_t found;
    if (answer->question == DEFINITION) {
        found = nth_definition(search, answer->start);
    } else {
        elf_object object = object_at(search, answer->start);
        found = answer->question == NEXT ? find_next(search, object) : definition_in(search, object, NULL);
        struct place place = place_of(answer->start);
        answer->start = place.start;
        answer->end = place.end;
    }
    memcpy(&answer->next.function, &found, sizeof found);
    return 1;
}

/* ---- Keeping the answers ---- */

/* Also held round each dl_iterate_phdr, whose own lock a forked child would inherit as it was. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long long answered_at; /* the count of changes */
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
    if (answered_at != info->dlpi_adds + info->dlpi_subs)
        answer_count = 0;
    answered_at = info->dlpi_adds + info->dlpi_subs;
    return 1;
}

static struct link_map *our_object(void)
{
    Dl_info info;
    void *object = NULL;
    dladdr1(answers, &info, &object, RTLD_DL_LINKMAP);
    return object;
}

/* The loader's other calls are made without the lock, since a constructor may call us while it holds its own.
 */
__attribute__((noinline)) static struct shim_next work_out(struct answer question, struct shim_symbol *symbol)
{
    struct search search = {question, .ours = our_object()};
    search.first = (uintptr_t)dlsym(RTLD_DEFAULT, question.name);
    search.global = (uintptr_t)dlsym(RTLD_NEXT, question.name);
    take_lock();
    dl_iterate_phdr(find_answer, &search);
    if (search.changes == answered_at)
        answers[answer_count++ % MOST_ANSWERS] = search.answer;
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
        if (a->name == name && a->question == question && a->start <= at && at < a->end) {
            struct shim_next next = a->next;
            drop_lock();
            return next;
        }
    }
    drop_lock();
    return work_out((struct answer){question, name, at, .end = at + 1}, symbol);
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

/* ---- Libraries by name ---- */

struct wanted {
    const char *prefix;
    bool linked;
};

static int has_name(struct dl_phdr_info *info, size_t size, void *context)
{
    (void)size;
    const struct wanted *wanted = context;
    struct link_map object = {.l_addr = info->dlpi_addr};
    for (int i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_DYNAMIC) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            object.l_ld = (ElfW(Dyn) *)(info->dlpi_addr + info->dlpi_phdr[i].p_vaddr);
    const char *name = wanted->linked ? elf_needed(&object, 0) : info->dlpi_name;
    for (int i = 1; name; name = wanted->linked ? elf_needed(&object, i++) : NULL)
        if (strncmp(basename(name), wanted->prefix, strlen(wanted->prefix)) == 0)
            return 1;
    return 0;
}

bool shim_has_library(const char *prefix, bool linked)
{
    return dl_iterate_phdr(has_name, &(struct wanted){prefix, linked}) != 0;
}
