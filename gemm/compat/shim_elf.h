/* The dynamic section of a loaded object: what it defines, imports and needs. The object must stay loaded. */
#ifndef GEMMLET_GEMM_COMPAT_SHIM_ELF_H
#define GEMMLET_GEMM_COMPAT_SHIM_ELF_H

#include <link.h>
#include <stdbool.h>

typedef const struct link_map *elf_object;

/* The address of its own function that a reference to `name` would accept, or 0. `version` may be NULL. */
ElfW(Addr) elf_definition(elf_object object, const char *name, const char *version);
bool elf_defines_versions(elf_object object);

/* Whether the loader binds `name` for it. `version` is then the one that it asks for, or NULL. */
bool elf_imports(elf_object object, const char *name, const char **version);

/* The libraries that it was linked to, in order, and then NULL. */
const char *elf_needed(elf_object object, int index);
const char *elf_file_name(elf_object object);
const char *elf_soname(elf_object object); /* or "" */

#endif
