/* Keeps text that came from outside as text, whatever it is printed into. */
#ifndef GEMMLET_TOOLS_TUNE_TEXT_H
#define GEMMLET_TOOLS_TUNE_TEXT_H

#include <stdio.h>

/* Makes it one line of valid UTF-8, with a question mark for each byte that is not or that is a control. */
void text_clean(char *text);

/* A cleaned copy of gemmlet_last_error(), from malloc. NULL if there is no memory. */
char *text_of_error(void);

/* Both take cleaned text. A cell that a spreadsheet would take for a formula gets an apostrophe first. */
void text_write_cell(FILE *file, const char *text);
void text_write_xml(FILE *file, const char *text);

#endif
