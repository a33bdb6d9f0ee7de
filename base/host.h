/* Guards against the state of a process that cairn did not set up. */
#pragma once

#include <locale.h>

/* Has this thread read and write numbers, and compare and fold text, as the C locale does, whatever
 * the process has given to setlocale. Returns what to give to uselocale to undo that. */
locale_t host_use_c_locale(void);

/* Opens /dev/null in place of each standard stream that is closed. Otherwise a data file could be
 * given its number, and be written over. */
void host_fill_standard_streams(void);
