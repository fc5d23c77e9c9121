/* The version as text. */
#include <einkern/version.h>

#define TEXT(number) #number
#define DOTTED(major, minor, patch) TEXT(major) "." TEXT(minor) "." TEXT(patch)

const char *ek_version(void) {
    return DOTTED(EK_VERSION_MAJOR, EK_VERSION_MINOR, EK_VERSION_PATCH);
}
