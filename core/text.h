/* Making text from outside safe to print: valid UTF-8, with nothing that steers a terminal. */
#ifndef GEMMLET_CORE_TEXT_H
#define GEMMLET_CORE_TEXT_H

/* The bytes of the character that starts here. 0 for a control, and for what UTF-8 or XML forbids. */
int text_character_bytes(const char *text);

/* Puts a question mark for each byte that is no part of such a character, but keeps newlines and tabs. */
void text_clean(char *text);

/* The same, with spaces for the newlines and tabs. */
void text_clean_line(char *text);

#endif
