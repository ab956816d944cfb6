/* Keeps text that came from outside as text, in the tuner's notes, CSV and SVG. */
#ifndef GEMMLET_TOOLS_TUNE_TEXT_H
#define GEMMLET_TOOLS_TUNE_TEXT_H

#include <stdio.h>

/* gemmlet_last_error() as one line, from malloc. NULL if there is no memory. */
char *text_of_error(void);

/* Both take any bytes, and write a question mark for each that is not printable. A cell is quoted, and one
 * that a spreadsheet would take for a formula gets an apostrophe first. */
void text_write_cell(FILE *file, const char *text);
void text_write_xml(FILE *file, const char *text);

#endif
