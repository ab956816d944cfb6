/* Compile-time comparisons of the library's declarations with a vendor's. */
#ifndef GEMMLET_TESTS_ARCH_DRIVERS_SAME_H
#define GEMMLET_TESTS_ARCH_DRIVERS_SAME_H

#include <stddef.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): types and members cannot be in parentheses */
#define SAME_VALUE(ours, theirs) _Static_assert((long)(ours) == (long)(theirs), #ours " is not " #theirs)
#define SAME_SIZE(ours, theirs) SAME_VALUE(sizeof(ours), sizeof(theirs))
#define SAME_OFFSET(ours, member, theirs, their_member) \
    SAME_VALUE(offsetof(ours, member), offsetof(theirs, their_member))
#define SAME_PROTOTYPE(table, member, symbol)                                                           \
    _Static_assert(__builtin_types_compatible_p(__typeof__(((table *)0)->member), __typeof__(&symbol)), \
                   #member " is not declared like " #symbol);
/* NOLINTEND(bugprone-macro-parentheses) */

/* A function that the list of symbols leaves out would stay NULL. */
#define ONE_SYMBOL(...) 1,
#define ALL_BOUND(table, unbound, ...) \
    SAME_VALUE(sizeof(table) / sizeof(void *), sizeof((char[]){__VA_ARGS__}) + (unbound))

#endif
